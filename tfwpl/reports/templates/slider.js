for (const form of document.querySelectorAll(".slider")) {
  const fields = JSON.parse(form.dataset.fields);
  const stops = JSON.parse(form.dataset.stops);
  const input = form.querySelector("input");
  const show = (stop) => fields.forEach((name, n) => (form.elements[name].value = stop[n]));
  input.addEventListener("input", () => show(stops[input.value]));
}
