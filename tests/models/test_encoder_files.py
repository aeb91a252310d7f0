"""An encoder's own files are followed, or it is refused."""

import functools
import http.server
import json
import operator
import shutil
import threading
from pathlib import Path

import huggingface_hub
import keras
import pytest
import tensorflow as tf

import tfwpl
from tests.tiny_encoder import SAVED, VOCABULARY, write_encoder
from tfwpl.data import load_corpus, split_corpus
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.loading import load_bert, load_tokenizer
from tfwpl.training.fit import Trainer
from tfwpl.training.settings import make_settings


def changed(name, *changes):
    """A copy of a tiny model. A change is a file, the keys that lead into it, and a value."""
    shutil.copytree(SAVED / name, "copy", dirs_exist_ok=True)
    for file, *keys, last, value in changes:
        content = json.loads((path := Path("copy", f"{file}.json")).read_text())
        functools.reduce(operator.getitem, keys, content)[last] = value
        path.write_text(json.dumps(content))
    return Source("copy")


def ids_of(source, text, prompt=None):
    return (load_tokenizer(source, 32, prompt)(tf.constant([text]))[0, 1:-1] - 1).numpy().tolist()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("roberta", ("config", "is_decoder", True), "is_decoder True"),
        ("bert", ("config", "position_embedding_type", "alibi"), "alibi"),
        ("bert", ("config", "auto_map", {"AutoModel": "own.Model"}), "no code of its own"),
        ("bert", ("config", "vocab_size", 9), "vocabulary lacks"),
        ("distilbert", ("config", "activation", "relu"), "activation 'relu'"),
        ("mpnet", ("config", "relative_attention_num_buckets", 64), "buckets 64"),
        ("modernbert", ("config", "mlp_bias", True), "mlp_bias True"),
        (
            "modernbert",
            ("config", "rope_parameters", "full_attention", "rope_type", "yarn"),
            "yarn",
        ),
        ("bert", ("1_Pooling/config", "pooling_mode", "max"), "pooling .'max'"),
        ("bert", ("1_Pooling/config", "pooling_mode", ["cls", "mean"]), "pooling .'cls', 'mean'"),
        ("bert", ("1_Pooling/config", "include_prompt", False), "include_prompt"),
        ("bert", ("2_Dense/config", "activation_function", "own.Tanh"), "own.Tanh"),
        ("bert", ("2_Dense/config", "use_residual", True), "use_residual"),
        ("bert", ("modules", 2, "type", "sentence_transformers.models.LSTM"), "LSTM"),
        ("bert", ("modules", 2, "type", "own.Dense"), "own.Dense"),
        ("bert", ("modules", 1, "path", "gone"), "no gone/config.json"),
        ("bert", ("modules", 1, "path", "../other"), "outside of it"),
        ("bert", ("config_sentence_transformers", "default_prompt_name", "x"), "has no 'x'"),
        ("bert", ("sentence_bert_config", "transformer_task", "fill-mask"), "fill-mask"),
        ("bert", ("tokenizer_config", "truncation_side", "left"), "truncation_side"),
        ("bert", ("tokenizer_config", "tokenizer_class", "BertJapaneseTokenizer"), "Japanese"),
        ("bert", ("tokenizer", "model", "type", "WordLevel"), "WordLevel"),
        ("bert", ("tokenizer", "normalizer", "clean_text", False), "clean_text"),
        ("bert", ("tokenizer", "pre_tokenizer", {"type": "Whitespace"}), "Whitespace"),
        ("bert", ("tokenizer", "post_processor", None), "post_processor"),
        ("bert", ("tokenizer", "added_tokens", 0, "single_word", True), "single_word"),
        ("bert", ("tokenizer", "model", None), "Cannot follow the tokenizer"),
        ("roberta", ("tokenizer", "normalizer", {"type": "NFKC"}), "NFKC"),
        ("roberta", ("tokenizer", "model", "dropout", 0.1), "dropout"),
        ("roberta", ("tokenizer", "added_tokens", -1, "content", "a<mask>"), "overlap"),
        ("xlm-roberta", ("tokenizer", "model", "byte_fallback", True), "byte_fallback"),
        ("xlm-roberta", ("tokenizer", "pre_tokenizer", "prepend_scheme", "first"), "first"),
    ],
)
def test_what_cannot_be_followed_is_refused(name, change, message):
    source = changed(name, change)
    with pytest.raises(tfwpl.InputError, match=message):
        load_bert(source, load_tokenizer(source, 8).max_tokens, False)


def test_the_files_of_older_sentence_transformers():
    flags = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}
    lowering = changed("bert", ("sentence_bert_config", "do_lower_case", True))
    Path("copy/sentence_bert_config.json").rename("copy/sentence_distilbert_config.json")
    Path("copy/1_Pooling/config.json").write_text(json.dumps(flags))
    assert load_bert(lowering, 1, False).pooling.mode == "cls"
    cased = Source(str(SAVED / "bert"))
    assert ids_of(lowering, "My", "") == ids_of(cased, "my", "") != ids_of(cased, "My", "")


@pytest.mark.parametrize(
    ("named", "lowers"), [("BertTokenizer", True), ("TokenizersBackend", False)]
)
def test_as_in_transformers_only_an_architectures_class_overrides_tokenizer_json(named, lowers):
    options = (
        ("tokenizer_config", "tokenizer_class", named),
        ("tokenizer_config", "do_lower_case", True),
    )
    source = changed("bert", *options)
    assert (ids_of(source, "My") == ids_of(source, "my")) == lowers


def test_a_name_brings_no_prompt_and_a_vocabulary_alone_has_berts_special_tokens():
    source = Source(str(write_encoder(Path("e5-small"))))
    assert [VOCABULARY[n] for n in ids_of(source, "my[SEP]")] == ["my", "[SEP]"]
    Path("e5-small/added_tokens.json").write_text('{"helpdesk": 99}')
    with pytest.raises(tfwpl.InputError, match="helpdesk"):
        load_tokenizer(Source("e5-small"), 8)


def test_a_sentencepiece_file_alone_gives_xlm_rs_ids_also_when_stored():
    tokenizer = load_tokenizer(Source(str(write_encoder(Path("m"), sentencepiece=True))), 32)
    own = (tokenizer.matcher.tokenize("my invoice") + 1).numpy().tolist()
    stored = json.loads(json.dumps(keras.saving.serialize_keras_object(tokenizer)))
    for each in (tokenizer, keras.saving.deserialize_keras_object(stored)):
        ids = each.ragged(tf.constant(["my invoice<pad>my invoice退"])) - 1
        assert ids.to_list() == [[0, *own, 1, *own, 3, 2]]


@pytest.fixture(scope="module")
def branch_of(tickets):
    splits = split_corpus(load_corpus(tickets))

    def branch(source, **options):
        settings = make_settings(branches="encoder", encoder=source.name, **options)
        return Trainer(splits, settings).branches["encoder"]

    return branch


@pytest.mark.parametrize(
    ("options", "tokens"),
    [
        ({}, 20),
        ({"max_tokens": 9}, 9),
        ({"encoder_tokens": 40}, 40),
        ({"encoder_tokens": 999}, 162),
    ],
)
def test_only_the_user_goes_beyond_the_models_length(branch_of, options, tokens):
    source = changed("bert", ("sentence_bert_config", "max_seq_length", 20))
    assert branch_of(source, **options).encoder.longest == tokens


def test_a_prompt_that_is_no_default_is_offered(branch_of):
    source = changed("bert", ("config_sentence_transformers", "default_prompt_name", None))
    without, given = branch_of(source), branch_of(source, encoder_prompt="query: ")
    assert (without.encoder.tokenizer.prefix, given.encoder.tokenizer.prefix) == ("", "query: ")
    assert "one of 'Ticket: ', set encoder_prompt" in without.encoder.notes[-1]
    assert len(given.encoder.notes) == 1


def test_a_change_of_pooling_is_a_change_of_encoder_to_a_resumed_run(branch_of):
    before = branch_of(changed("bert")).fingerprints
    assert branch_of(changed("bert")).fingerprints == before
    other = changed("bert", ("1_Pooling/config", "pooling_mode", "mean"))
    assert branch_of(other).fingerprints != before


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [
        (401, "GatedRepo", "someone/tiny is gated.*HF_TOKEN"),
        (403, "GatedRepo", "someone/tiny is gated.*HF_TOKEN"),
        (401, "RepoNotFound", "has no such model"),
    ],
)
def test_a_gated_model_is_told_from_a_missing_one(status, code, message, monkeypatch):
    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        local = {"endpoint": f"http://127.0.0.1:{hub.server_port}", "cache_dir": "empty"}
        download = functools.partial(huggingface_hub.hf_hub_download, token=False, **local)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
        monkeypatch.setenv("NO_PROXY", "*")
        try:
            with pytest.raises(tfwpl.InputError, match=message):
                Source("someone/tiny")
        finally:
            hub.shutdown()
