"""Made-up data, and ways to run things in a fresh process."""

import contextlib
import csv
import io
import os
import random
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROGRAMS = ROOT / "tests" / "programs"
TINY = {"embedding_size": 8, "filters": 4, "epochs": 4, "learning_rate": 0.02, "verbose": False}
TINY |= {"folds": 0, "widths": (2,)}  # Each width is a graph of its own to build.
THREE_WIDTHS = {**TINY, "widths": (1, 2, 3)}
TINY_FLAGS = ["--set", "embedding_size=8", "--set", "filters=4", "--set", "learning_rate=0.02"]
TINY_FLAGS += ["--set", "folds=0"]

_FILLER = ["please", "the", "my", "our", "today", "again", "team", "account"]
_FILLER += ["about", "when", "after", "still", "we", "need", "help"]
_CUES = {
    "billing": ["invoice", "refund", "charged", "payment", "receipt"],
    "login": ["password", "locked", "reset", "username", "token"],
    "outage": ["down", "offline", "crash", "timeout", "unreachable"],
}


def tiny_settings(**changes):
    from tfwpl.training.settings import make_settings

    return make_settings(**{k: v for k, v in {**TINY, **changes}.items() if k != "verbose"})


@contextlib.contextmanager
def untimed_encoder():
    """For tests that fix the tuning plan. Timing a block builds as many graphs as tuning it."""
    import pytest

    from tfwpl.models.encoder.plan import Speed

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tfwpl.models.encoder.planning.measure_speed", lambda *_: Speed(1e-6, 3e-6))
        yield


def train_until_killed(source, epoch, fold=0, **options):
    """Leave the checkpoint of a run that was interrupted after this epoch."""
    import pytest

    import tfwpl
    from tfwpl.training.checkpoints import Checkpoints

    save = Checkpoints.save

    def save_and_crash(checkpoints, branches, state):
        save(checkpoints, branches, state)
        if (state.fold, state.epoch) == (fold, epoch):
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "save", save_and_crash)
        tfwpl.train(source, **options)


def made_up_text(cues, rng):
    words = rng.choices(_FILLER, k=rng.randint(4, 12)) + rng.choices(cues, k=2)
    rng.shuffle(words)
    return " ".join(words)


def ticket_rows(count=400, seed=0):
    """A header and rows. One ticket in 25 reads like another class, so models make mistakes."""
    rng = random.Random(seed)
    labels = rng.choices(list(_CUES), weights=(6, 3, 1), k=count)
    themes = [label if n % 25 else rng.choice(list(_CUES)) for n, label in enumerate(labels)]
    texts = [made_up_text(_CUES[theme], rng) for theme in themes]
    return [("id", "text", "label"), *zip(map(str, range(count)), texts, labels, strict=True)]


def csv_text(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return buffer.getvalue()


def write_csv(path, rows):
    Path(path).write_bytes(csv_text(rows).encode())
    return Path(path)


def write_archive(path, files):
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode("latin-1")))


def reuters_story(half, topics, content, marked="YES"):
    listed = "".join(f"<D>{topic}</D>" for topic in topics)
    return (
        f'<REUTERS TOPICS="{marked}" LEWISSPLIT="{half}" NEWID="1">\n<TOPICS>{listed}</TOPICS>\n'
        f"<PLACES><D>nowhere</D></PLACES>\n{content}\n</REUTERS>\n"
    )


def write_small_corpora(folder):
    """Made-up archives in the layouts of the real ones."""
    from tfwpl.corpora.reuters import PAPER_TOPICS

    rng = random.Random(0)
    posts = {
        f"20news-bydate-{half}/{group}/{n}": made_up_text([group.replace(".", "")], rng)
        for half in ("train", "test")
        for group in ("comp.graphics", "rec.autos", "sci.med")
        for n in range(40)
    }
    stories = [
        reuters_story(half, [topic], f"<TEXT><BODY>{made_up_text([topic], rng)}</BODY></TEXT>")
        for half in ("TRAIN", "TEST")
        for topic in PAPER_TOPICS * 20
    ]
    write_archive(folder / "20news-bydate.tar.gz", posts)
    write_archive(folder / "reuters21578.tar.gz", {"reut2-000.sgm": "".join(stories)})
    return folder


def run_python(*arguments, status=0, input=None, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **environment},
        input=input or "",
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stderr[-4000:]
    return done


def invoke(*arguments, status=0):
    """A command, in this process."""
    from typer.testing import CliRunner

    from tfwpl_cli.app import app

    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def snapshot(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def run_cli(*arguments, **options):
    return run_python("-m", "tfwpl_cli", *arguments, **options)


_SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
_VOCABULARY = [a + b for a in _SYLLABLES[::3] for b in _SYLLABLES[::2]]


def complaints(count, seed=0, share=0.15, cues=("stolen", "unknown", "dispute")):
    """A DataFrame of texts that are all unlike. Each cue is in 70% of frauds and 4% of the rest."""
    import pandas as pd

    rng, rows = random.Random(seed), []
    for _ in range(count):
        is_fraud = rng.random() < share
        own = [cue for cue in cues if rng.random() < (0.7 if is_fraud else 0.04)]
        text = " ".join(rng.choices(_VOCABULARY, k=10) + own)
        rows.append((text, "fraud" if is_fraud else "usual"))
    return pd.DataFrame(rows, columns=["text", "label"])


def causes_against(command, *arguments, **options):
    """The kinds of cause for which a command holds its model back."""
    import pytest

    import tfwpl

    with pytest.raises(tfwpl.HeldBack) as held:
        command(*arguments, **options)
    model = held.value.classifier
    assert model.path.parent.name == "held-back"
    assert str(model.path) in str(held.value)
    return {each["kind"] for each in model.card["held_back"]}


SMALL_TABLE = {"table_steps": 100, "table_members": 2, "table_units": 16, "trees": 20}
SMALL_TABLE |= {"folds": 0, "verbose": False}


def payments(count=1_500, seed=0, start="2024-01-01", with_text=False):
    """A frame in time order, of a row an hour. Large amounts are frauds, on the web most of all."""
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": 100_000 * (seed + 1) + np.arange(count),
            "amount": rng.lognormal(4, 1, count).round(2),
            "channel": rng.choice(["web", "shop", "phone", "app"], count),
            "abroad": rng.choice(["yes", "no"], count),
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.integers(18, 90, count)),
            "created": pd.date_range(start, periods=count, freq="h").astype(str),
        }
    )
    risk = 3 * (np.log(frame["amount"]) - 4) + 3 * (frame["channel"] == "web") - 5.5
    is_fraud = rng.logistic(size=count) < risk
    if with_text:
        cues = np.where(rng.random(count) < np.where(is_fraud, 0.5, 0.05), " stolen", "")
        texts = [" ".join(rng.choice(_VOCABULARY, 12)) + cue for cue in cues]
        frame = frame.assign(subject=rng.choice(_VOCABULARY, count), body=texts)
    return frame.assign(label=np.where(is_fraud, "fraud", "fine"))
