for (const form of document.querySelectorAll(".slider")) {
  const stops = JSON.parse(form.dataset.stops);
  const input = form.querySelector("input");
  const show = (stop) => form.querySelectorAll("output").forEach((each, n) => (each.value = stop[n]));
  input.addEventListener("input", () => show(stops[input.value]));
}
