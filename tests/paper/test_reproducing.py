import shutil
from pathlib import Path

import pytest

import tfwpl
from tests.support import ROOT, write_small_corpora
from tfwpl.paper.claims import judge_claims
from tfwpl.paper.grid import plan_grid
from tfwpl.paper.results import Cell, read_results


def test_the_plan_is_the_papers_grid_and_the_extra_runs():
    assert len(plan_grid()) == 30 * 6 + 3 * 6 * 2 + 3 * 3 * 3
    assert plan_grid(topics=["ship"], methods=["ce"], seeds=[7]) == [
        ("reuters-paper", "ship", "ce", 7)
    ]


def test_cells_resume_and_do_not_depend_on_their_neighbours(tmp_path, capsys):
    options = {
        "method": ["biased"],
        "seed": [0],
        "epochs": 1,
        "data_dir": write_small_corpora(tmp_path),
    }
    tfwpl.reproduce(results="a.jsonl", topic=["ship"], **options)
    page = tfwpl.reproduce(results="a.jsonl", topic=["acq", "ship"], **options)
    assert "[1/1] acq" in capsys.readouterr().err
    assert "2 of the grid's 243 cells" in page.read_text()
    tfwpl.reproduce(results="b.jsonl", topic=["acq", "ship"], **options)
    assert read_results(Path("a.jsonl")) == read_results(Path("b.jsonl"))
    with pytest.raises(tfwpl.InputError, match="other data, word vectors or --epochs"):
        tfwpl.reproduce(results="a.jsonl", topic=["earn"], **{**options, "epochs": 2})


@pytest.mark.parametrize(
    ("lead", "verdict"), [(0.2, "held"), (0.0, "within noise"), (-0.2, "not held")]
)
def test_verdicts_follow_the_results(lead, verdict):
    def f1(cell: Cell):
        wobble = 0.01 * (-1) ** (len(cell.topic) + cell.seed)
        return 0.5 + (lead + wobble if cell.method in ("wploss", "focal") else 0)

    verdicts = judge_claims({cell: {"f1": f1(cell), "steps": 9} for cell in plan_grid()}, "f1")
    for claim in ("Focal loss beats the biased CNN", "WPLoss beats AUCLoss on average"):
        assert verdicts[claim].startswith(f"**{verdict}**")
    assert verdicts["WPLoss has the best mean on 20newsgroups"].startswith(
        "**not held" if lead < 0 else "**within"
    )
    assert verdicts["WPLoss beats AUCLoss by 12.8% on money-supply"].startswith(
        "**held" if lead > 0 else "**not"
    )


def test_the_published_tables_come_from_the_published_results():
    shutil.copy(ROOT / "docs/results/paper.jsonl", ".")
    page = tfwpl.reproduce(results="paper.jsonl", report_only=True)
    assert page.read_text() == (ROOT / "docs/results/paper.md").read_text()


@pytest.mark.parametrize(
    ("line", "message"), [('{"format_version": 2}', "Upgrade"), ("{cut", "Line 1")]
)
def test_unreadable_results_are_refused_and_kept(line, message):
    Path("a.jsonl").write_text(line)
    with pytest.raises(tfwpl.InputError, match=message):
        tfwpl.reproduce(results="a.jsonl")
    assert Path("a.jsonl").read_text() == line
