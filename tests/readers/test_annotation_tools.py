"""The exports of Label Studio, Prodigy, Argilla and Jira."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfwpl
from tests.readers.test_unknown_labels import labels_of
from tests.readers.test_user_files import read
from tests.support import csv_text, write_csv
from tfwpl.data import load_corpus

TEXTS = [f"this is ticket number {n}" for n in range(20)]
# For each text, each annotator's choices; and the labels that they come to.
SINGLE = [[["a"]], [["b"]], [], [["a"], ["b"], ["a"]], [["a"], ["b"]], [["b"], ["b"]], [[]]]
SINGLE_READ = [(TEXTS[n], label) for n, label in {0: "a", 1: "b", 3: "a", 5: "b"}.items()]
SEVERAL = [[["a", "b"]], [["b"]], [], [[]], [["a", "b"], ["a"], ["a"]], [["a"]]]
SEVERAL_READ = [(TEXTS[n], own) for n, own in {0: "a+b", 1: "b", 3: "", 4: "a", 5: "a"}.items()]
PROJECTS = pytest.mark.parametrize(
    ("project", "wanted"), [(SINGLE, SINGLE_READ), (SEVERAL, SEVERAL_READ)], ids=["one", "several"]
)


def saved(name, records):
    frame = pd.DataFrame(records)
    match Path(name).suffix:
        case ".json":
            Path(name).write_text(json.dumps(records))
        case ".jsonl":
            Path(name).write_text("".join(json.dumps(each) + "\n" for each in records))
        case ".parquet":
            frame.to_parquet(name)
        case ".csv":
            frame.map(lambda c: json.dumps(c) if isinstance(c, dict) else c).to_csv(
                name, index=False
            )
    return name


def annotation(choices, question="queue", **more):
    result = {"from_name": question, "type": "choices", "value": {"choices": choices}}
    return {"result": [result] * bool(choices), "was_cancelled": False, **more}


def studio_tasks(project):
    return [
        {
            "id": n,
            "annotations": list(map(annotation, answers)),
            "drafts": [annotation(["draft"])],
            "predictions": [annotation(["guess"])],
            "data": {"text": TEXTS[n], "source": "web"},
            "total_annotations": len(answers),
        }
        for n, answers in enumerate(project)
    ]


def studio_rows(project):
    rows = []
    for n, answers in enumerate(project):
        rows += [{"text": TEXTS[n], "id": n}] * (not answers)
        for who, own in enumerate(answers):
            chosen = {"queue": {"choices": own} if own[1:] else own[0]} if own else {}
            kept = {"annotator": who % 2, "annotation_id": len(rows), "lead_time": 1.5}
            rows.append({"text": TEXTS[n], "id": n, **chosen, **kept})
    return rows


@PROJECTS
@pytest.mark.parametrize(
    ("name", "shape"), [("a.json", studio_tasks), ("a.json", studio_rows), ("a.csv", studio_rows)]
)
def test_label_studio(project, wanted, name, shape):
    rows, notes = read(saved(name, shape(project)))
    assert rows == wanted
    assert f"Skipped 1 row of {name}: pending" in notes
    assert ("annotators disagree" in notes) == (project is SINGLE)
    assert read(name, label_column="queue")[0] == wanted


def test_label_studio_reviews_and_questions():
    tasks = studio_tasks([[["a"]], [["b"]], [["a"]], [["a"]], [["a"], ["a"]]])
    tasks[2]["annotations"][0]["was_cancelled"] = True
    tasks[3]["annotations"][0]["reviews"] = [{"id": 1, "accepted": False}]
    tasks[4]["annotations"].append(annotation(["b"], ground_truth=True))
    assert read(saved("a.json", tasks))[0] == [(TEXTS[0], "a"), (TEXTS[1], "b"), (TEXTS[4], "b")]

    tasks[0]["annotations"][0]["result"].append(
        {"from_name": "area", "type": "taxonomy", "value": {"taxonomy": [["x", "y"]]}}
    )
    with pytest.raises(tfwpl.InputError, match="could be 'queue', 'area'"):
        read(saved("a.json", tasks))
    assert read("a.json", label_column="area")[0][0] == (TEXTS[0], "x > y")
    with pytest.raises(tfwpl.InputError, match=r"Label Studio .* no task has been given a choice"):
        read(saved("a.json", studio_tasks([[], []])))


def test_a_test_file_with_one_choice_each_is_of_the_same_project():
    test = saved("b.json", studio_tasks([[["a"]], [["b"]], [[]]]))
    corpus = load_corpus(saved("a.json", studio_tasks(SEVERAL)), test=test)
    assert list(labels_of(corpus, "test").values()) == ["a", "b", ""]


def proposals(*rows):
    return [
        {"text": TEXTS[n], "label": label, "_input_hash": n, "_task_hash": place, "answer": answer}
        for place, (n, label, answer) in enumerate(rows)
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_prodigy_proposals(name):
    one = proposals((0, "a", "accept"), (1, "a", "reject"), (2, "a", "ignore"), (3, "a", None))
    assert read(saved(name, one))[0] == [(TEXTS[0], "a"), (TEXTS[1], "")]
    more = proposals((0, "b", "reject"), (4, "b", "accept"), (5, "a", "reject"), (5, "b", "reject"))
    rows, notes = read(saved(name, one + more))
    assert rows == [(TEXTS[0], "a"), (TEXTS[4], "b"), (TEXTS[5], "")]
    assert f"1 row of {name}: a rejected proposal" in notes


def test_a_rejection_names_the_class_only_if_the_model_has_two():
    write_csv("a.csv", [("text", "label"), *zip(TEXTS, "abc", strict=False)])
    test = saved("b.jsonl", proposals((5, "a", "accept"), (6, "a", "reject")))
    assert labels_of(load_corpus("a.csv", test=test), "test") == {TEXTS[5]: "a"}
    write_csv("two.csv", [("text", "label"), *zip(TEXTS, "ab", strict=False)])
    assert labels_of(load_corpus("two.csv", test=test), "test") == {TEXTS[5]: "a", TEXTS[6]: "b"}


@PROJECTS
def test_prodigy_choices(project, wanted):
    style = {"choice_style": "single" if project is SINGLE else "multiple"}
    task = {"options": [{"id": "a"}, {"id": "b"}], "config": style, "_view_id": "choice"}
    records = [
        {"text": TEXTS[n], "_input_hash": n, **task, "accept": own, "answer": "accept"}
        for n, answers in enumerate(project)
        for own in answers
    ]
    records.append({**records[0], "text": TEXTS[9], "answer": "reject"})
    assert read(saved("a.jsonl", records))[0] == wanted


def argilla_records(project, shape):
    records = []
    for n, answers in enumerate(project):
        values = answers if project is SEVERAL else [own[0] for own in answers if own]
        record = {"id": f"r{n}", "status": "completed" if answers else "pending"}
        responses = [{"value": value, "user_id": "u"} for value in values]
        drafted = [*values, ["b"] if project is SEVERAL else "b"]
        statuses = [*["submitted"] * len(values), "draft"]
        if shape == "nested":
            record |= {"fields": {"text": TEXTS[n]}, "metadata": {"label": "old"}}
            record |= {"responses": {"queue": responses}, "suggestions": {"queue": {"value": "b"}}}
        elif shape == "flat":
            record |= {
                "text": TEXTS[n],
                "queue.responses": drafted,
                "queue.suggestion": "ab"[n % 2],
            }
            record["queue.responses.status"] = statuses
        else:
            pairs = [{"value": v, "status": s} for v, s in zip(drafted, statuses, strict=True)]
            record = {"text": TEXTS[n], "queue": pairs, "queue-suggestion": "b"}
        records.append(record)
    return records


@PROJECTS
@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("nested", "a.json"),
        ("nested", "a.parquet"),
        ("flat", "a.jsonl"),
        ("flat", "a.parquet"),
        ("flat", "a.csv"),
        ("feedback", "a.parquet"),
    ],
)
def test_argilla(project, wanted, shape, name):
    assert read(saved(name, argilla_records(project, shape)))[0] == wanted
    assert read(name, label_column="queue")[0] == wanted


def test_argilla_through_pandas():
    frame = pd.read_parquet(saved("a.parquet", argilla_records(SEVERAL, "flat")))
    assert isinstance(frame["queue.responses"][0], np.ndarray)
    assert list(labels_of(load_corpus(frame)).items()) == SEVERAL_READ
    frame.to_csv("a.csv")
    assert read("a.csv")[0] == SEVERAL_READ


def test_argilla_records_that_are_not_finished():
    records = argilla_records(SINGLE, "flat")
    records[0]["status"] = "pending"  # It awaits a second annotator.
    assert read(saved("a.jsonl", records))[0] == SINGLE_READ[1:]
    first = [
        {"text": text, "annotation": label, "annotation_agent": "u", "status": status}
        for text, label, status in zip(
            TEXTS, "abab", ["Validated", "Validated", "Discarded", "Default"], strict=False
        )
    ]
    assert read(saved("a.parquet", first))[0] == SINGLE_READ[:2]


def test_a_count_of_responses_is_not_argillas():
    rows = [(TEXTS[n], "pending", n, "ab"[n]) for n in range(2)]
    content = csv_text([("text", "status", "n.responses", "label"), *rows])
    assert read("a.csv", content)[0] == SINGLE_READ[:2]


def test_several_questions_of_yes_or_no():
    answers = [(["yes"], ["no"]), (["no"], ["no"]), (["yes"], None), (None, None)]
    records = [
        {"text": text, "a.responses": a, "b.responses": b}
        for text, (a, b) in zip(TEXTS, answers, strict=False)
    ]
    rows, _ = read(saved("a.jsonl", records), label_column=["a", "b"])
    assert rows == [(TEXTS[0], "a.responses"), (TEXTS[1], "")]


def jira(most):
    header = ["Summary", "Issue key", "Issue Type", *["Labels"] * most, "Description"]
    labels = [("a", "b"), ("b", ""), ("", "")]
    rows = [
        (f"title {n}", f"OPS-{n}", ("Bug", "Task")[n % 2], *labels[n][:most], TEXTS[n], "hi", "bye")
        for n in range(3)
    ]
    return csv_text([[*header, "Comment", "Comment"], *rows])


def test_jira():
    texts = [f"title {n}\n{TEXTS[n]}" for n in range(3)]
    assert read("a.csv", jira(2))[0] == list(zip(texts, ["a+b", "b", ""], strict=True))
    assert read("b.csv", jira(1))[0] == list(zip(texts, ["a", "b", ""], strict=True))
    assert list(labels_of(load_corpus("b.csv", test="a.csv"), "test").values()) == ["a+b", "b", ""]
    assert list(labels_of(load_corpus(pd.read_csv("a.csv"))).values()) == ["a+b", "b", ""]
    assert read("a.csv", label_column="issue type", text_column="Comment")[0][1] == (
        "hi\nbye",
        "Task",
    )


def test_a_footer_is_no_issue():
    assert read("a.csv", jira(2) + "Generated on Monday\n")[0] == read("b.csv", jira(2))[0]


@pytest.mark.parametrize(
    "records",
    [
        studio_rows(SEVERAL),
        argilla_records(SEVERAL, "flat"),
        proposals((0, "a", "Accept"), (1, "a", "reject "), (2, "a", "ignore")),
    ],
)
def test_headers_in_another_case(records):
    renamed = [
        {key.title().replace("_", " "): own for key, own in each.items()} for each in records
    ]
    assert read(saved("a.csv", renamed))[0] == read(saved("b.csv", records))[0]


def test_a_named_column_is_read_where_the_tool_has_no_labels():
    tasks = studio_tasks([[], []])
    assert read(saved("a.json", tasks), label_column="source")[0][1] == (TEXTS[1], "web")
    bare = proposals((0, None, "accept"), (1, None, "ignore"), (2, None, "reject"))
    with pytest.raises(tfwpl.InputError, match="--label-column answer"):
        read(saved("a.jsonl", bare))
    assert read("a.jsonl", label_column="answer")[0] == [(TEXTS[0], "accept"), (TEXTS[2], "reject")]


def test_repeated_columns_of_other_tools():
    rows = [(TEXTS[0], "a", "b"), (TEXTS[1], "b", "")]
    wanted = [(TEXTS[0], "a+b"), (TEXTS[1], "b")]
    assert read("a.csv", csv_text([("text", "Tags", "Tags"), *rows]))[0] == wanted
    with pytest.raises(tfwpl.InputError, match=r"same name, 'team'.* position \(2, 3\)"):
        read("a.csv", csv_text([("text", "team", "team"), *rows]), label_column="team")
    assert read("a.csv", label_column=2)[0] == [(TEXTS[0], "a"), (TEXTS[1], "b")]


EXPORTS = {
    "studio.json": studio_tasks(SINGLE),
    "studio.csv": studio_rows(SINGLE),
    "nested.json": argilla_records(SINGLE, "nested"),
    "flat.parquet": argilla_records(SINGLE, "flat"),
    "prodigy.jsonl": proposals((0, "login", "accept"), (2, "login", "reject")),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_row_is_predicted(classifier, name):
    count = tfwpl.predict_file(classifier, saved(name, EXPORTS[name]), output="out.csv")
    found = pd.read_csv("out.csv")
    assert count == len(found) == len(EXPORTS[name])
    assert set(found["text"]) <= set(TEXTS)
    wanted = classifier.predict(found["text"])["probability"][:, 1]
    assert found["login_probability"].tolist() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("name", EXPORTS)
def test_unanswered_rows_are_suggested_and_train_once_labelled(classifier, name):
    found = tfwpl.suggest(classifier, saved(name, EXPORTS[name]))
    assert TEXTS[2] in found["text"].tolist()
    assert TEXTS[0] not in found["text"].tolist()
    found.assign(label="login").to_csv("next.csv", index=False)
    assert (TEXTS[2], "login") in read("next.csv")[0]
