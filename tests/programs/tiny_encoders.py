"""Writes tests/fixtures/tiny-encoders: a model of random weights for each architecture, as
transformers and sentence-transformers save it, and their tokens and vectors for awkward texts.

It needs benchmarks/requirements.txt and sentencepiece:

    USE_HUB_KERNELS=0 python -m tests.programs.tiny_encoders
"""

import io
import json
import shutil
import tempfile
from pathlib import Path

import sentencepiece
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as normal
from tokenizers import pre_tokenizers as pre

from tests.support import ROOT, ticket_rows

OUT = ROOT / "tests/fixtures/tiny-encoders"
TEXTS = [
    *json.loads((ROOT / "tests/fixtures/encoders.json").read_text())["texts"],
    " ",
    "we'll  pay   it's\n\n 'tis THEY'RE \t'd \u2003x\x85y\x1cz   ",
    "my\0password \x7f\ufffd ▁down ▁ ▁▁",
    "[CLS] a [SEP]b[MASK] [mask]  [MASK] [PAD][UNK] ",
    "<s>a</s> <pad> my <pad>team \t<mask>  <MASK> <unk><unk> ＜mask＞",
    "Helpdesk helpdesks help desk <ref>   12 <ref>",
    "aaaaaaa sssss ....... " + " " * 9 + "1234567",
    " ".join(text for _, text, _ in ticket_rows()[1:30]),
]
CORPUS = [text for _, text, _ in ticket_rows()[1:]] + TEXTS[:-1] * 3
LENGTH = 160  # Longer than MPNet's reach.
SIZES = {"num_hidden_layers": 2, "hidden_size": 8, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 12, "max_position_embeddings": LENGTH + 2}
BERT_MARKS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_MARKS = ["<s>", "<pad>", "</s>", "<unk>"]


def finished(tokenizer, first, last, padding, added):
    marks = [(mark, tokenizer.token_to_id(mark)) for mark in (first, last)]
    tokenizer.post_processor = processors.TemplateProcessing(f"{first} $A {last}", None, marks)
    tokenizer.add_tokens(added)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token=padding)


def wordpiece(lower, special, first, last, padding):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normal.BertNormalizer(lowercase=lower)
    tokenizer.pre_tokenizer = pre.BertPreTokenizer()
    trainer = trainers.WordPieceTrainer(vocab_size=280, limit_alphabet=70, special_tokens=special)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return finished(tokenizer, first, last, padding, ["HelpDesk", "help desk"])


def byte_pairs(normalizer, space_first, special, first, last, padding, added):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre.ByteLevel(add_prefix_space=space_first)
    alphabet = pre.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=440, initial_alphabet=alphabet, special_tokens=special)
    tokenizer.train_from_iterator(CORPUS, trainer)
    return finished(tokenizer, first, last, padding, added)


def unigram(splits_at_spaces):
    """With a few rules of our own, since SentencePiece's usual ones take 240 kB."""
    rules = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}
    rules |= dict.fromkeys("\t\n\r\u00a0\u200b▁", " ") | {"ﬁ": "fi", "e\u0301": "é", "\x7f": ""}
    with tempfile.NamedTemporaryFile("w") as table:
        for pair in rules.items():
            print(*(" ".join(f"{ord(c):X}" for c in side) for side in pair), sep="\t", file=table)
        table.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(CORPUS),
            model_writer=(content := io.BytesIO()),
            vocab_size=150,
            character_coverage=0.99,
            hard_vocab_limit=False,
            normalization_rule_tsv=table.name,
            minloglevel=2,
        )
    trained = sentencepiece_model_pb2.ModelProto.FromString(content.getvalue())
    scores = [(mark, 0.0) for mark in ROBERTA_MARKS]
    scores += [(each.piece, each.score) for each in trained.pieces[3:]]
    tokenizer = Tokenizer(models.Unigram(scores, unk_id=3))
    steps = [normal.Precompiled(trained.normalizer_spec.precompiled_charsmap)]
    if splits_at_spaces:  # Both forms are common.
        tokenizer.pre_tokenizer = pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()])
    else:
        steps += [normal.Strip(left=False), normal.Replace(Regex(" {2,}"), "▁")]
        tokenizer.pre_tokenizer = pre.Metaspace()
    tokenizer.normalizer = normal.Sequence(steps)
    tokenizer.add_special_tokens(ROBERTA_MARKS)
    return finished(tokenizer, "<s>", "</s>", "<pad>", [AddedToken("<mask>", lstrip=True)])


def write(name, tokenizer, config, after=(), prompt=None, lower=False):
    """With modules `after` it, a model is sentence-transformers'. Without, it has a head."""
    folder = OUT / name
    config |= {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
    kind = transformers.AutoModel if after else transformers.AutoModelForSequenceClassification
    model = kind.from_config(transformers.AutoConfig.for_model(**config))
    for key, weight in model.named_parameters():
        is_scale = "norm" in key.lower() and key.endswith("weight")
        # Rounded, so that our float16 word table loses nothing.
        weight.data = (torch.randn_like(weight) * 0.4 + is_scale).half().float()
    tokenizer.model_max_length = LENGTH
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if after:
        prompts = {"prompts": {"label": prompt}, "default_prompt_name": "label"} if prompt else {}
        first = modules.Transformer(str(folder), do_lower_case=lower)
        whole = SentenceTransformer(modules=[first, *after], **prompts)
        whole.save(str(folder), create_model_card=False)
    whole = SentenceTransformer(str(folder))
    ids = whole.tokenizer([(prompt or "") + text for text in TEXTS], truncation=True)["input_ids"]
    vectors = whole.encode(TEXTS, batch_size=1, normalize_embeddings=True).astype(float).round(6)
    (folder / "expected.json").write_text(json.dumps({"ids": ids, "vectors": vectors.tolist()}))
    (folder / "tokenizer.json").write_text(whole.tokenizer.backend_tokenizer.to_str())


shutil.rmtree(OUT, ignore_errors=True)
torch.manual_seed(0)
of_bert, of_roberta = ("[CLS]", "[SEP]", "[PAD]"), ("<s>", "</s>", "<pad>")
write(
    "bert",
    wordpiece(False, BERT_MARKS, *of_bert),
    {"model_type": "bert", **SIZES},
    [modules.Pooling(8, "cls"), modules.Dense(8, 6), modules.Normalize()],
    prompt="Ticket: ",
)
write("multilingual-bert", unigram(True), {"model_type": "bert", **SIZES})
distilled = {"n_layers": 2, "dim": 8, "n_heads": 2, "hidden_dim": 12}
write(
    "distilbert",
    wordpiece(True, BERT_MARKS, *of_bert),
    {"model_type": "distilbert", "max_position_embeddings": LENGTH, **distilled},
)
write(
    "mpnet",
    wordpiece(True, [*ROBERTA_MARKS, "[UNK]", AddedToken("<mask>", lstrip=True)], *of_roberta),
    {"model_type": "mpnet", **SIZES},
    [modules.Pooling(8, "mean_sqrt_len_tokens"), modules.Dense(8, 8)],
)
write(
    "xlm-roberta",
    unigram(False),
    {"model_type": "xlm-roberta", **SIZES},
    [
        modules.Pooling(8, "mean"),
        modules.Dense(8, 10, bias=False, activation_function=torch.nn.Identity()),
        modules.Normalize(),
        modules.Dense(10, 8),
    ],
    lower=True,
)
spaced = [AddedToken("<mask>", lstrip=True), AddedToken("<ref>", rstrip=True)]
write(
    "roberta",
    byte_pairs(None, True, ROBERTA_MARKS, *of_roberta, spaced),
    {"model_type": "roberta", "type_vocab_size": 1, **SIZES},
)
special = [*BERT_MARKS[:-1], AddedToken("[MASK]", lstrip=True)]
write(
    "modernbert",
    byte_pairs(normal.NFC(), False, special, *of_bert, [" " * count for count in (2, 3, 4)]),
    {"model_type": "modernbert", **SIZES, "num_hidden_layers": 3, "local_attention": 8}
    | {"global_attn_every_n_layers": 2, "global_rope_theta": 500.0, "local_rope_theta": 20.0}
    | dict.fromkeys(("bos_token_id", "cls_token_id", "eos_token_id", "sep_token_id"), 2),
)
Path(OUT, "texts.json").write_text(json.dumps(TEXTS))
