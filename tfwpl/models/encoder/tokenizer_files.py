"""From a model's tokenizer files to one of our tokenizers."""

import base64
import re
from typing import Any

import numpy as np

from tfwpl.errors import InputError
from tfwpl.models.encoder.added_tokens import SPACES, AddedToken, literally
from tfwpl.models.encoder.hub import Source
from tfwpl.models.encoder.sentencepiece_models import unigram_model
from tfwpl.models.encoder.subwords import (
    LONGEST_WORD,
    BytePairs,
    SentencePiece,
    Subwords,
    Unigram,
    WordPiece,
)

Part = dict[str, Any]

_FILE, _OPTIONS = "tokenizer.json", "tokenizer_config.json"
_GENERIC_CLASSES = r"PreTrainedTokenizer(Fast)?|TokenizersBackend"
_BERT_CLASSES = rf"(Bert|DistilBert|Electra)Tokenizer(Fast)?|{_GENERIC_CLASSES}"
_KNOWN_CLASSES = rf"(MPNet|Roberta|XLMRoberta)Tokenizer(Fast)?|{_BERT_CLASSES}"


def _steps(part: Part | None, key: str) -> list[Part]:
    """A part of tokenizer.json is nothing, one step, or a sequence that has them under `key`."""
    if part and part["type"] == "Sequence":
        return [step for each in part[key] for step in _steps(each, key)]
    return [part] if part else []


def _normalizer(source: Source, step: Part) -> list[str]:
    kind = step["type"]
    if kind in ("NFC", "NFD"):
        return [kind]
    if kind == "Lowercase":
        return ["lower"]
    if kind == "Precompiled":
        return ["charsmap", step["precompiled_charsmap"]]
    if kind == "Strip":
        ends = {f"^[{SPACES}]+": step["strip_left"], f"[{SPACES}]+$": step["strip_right"]}
        return ["replace", "|".join(end for end, on in ends.items() if on), ""]
    # Other patterns are in a dialect that RE2 may read differently.
    if kind == "Replace" and step["pattern"].get("Regex", " {2,}") == " {2,}":
        pattern = step["pattern"].get("Regex") or literally(step["pattern"]["String"])
        return ["replace", pattern, step["content"].replace("\\", "\\\\")]
    followed = "NFC, NFD, Lowercase, Strip, Precompiled, a plain Replace, and BERT's for WordPiece"
    raise source.refusal(_FILE, f"the normalizer {kind}", followed)


def _added_tokens(source: Source, entries: list[Part]) -> list[AddedToken]:
    tokens = [AddedToken(*(entry[field] for field in AddedToken._fields)) for entry in entries]
    for entry in entries:
        source.require(f"added token {entry['content']!r}", entry, {"single_word": False})
    # We strip the spaces around a token first, which is exact only if no other token takes them.
    for token in (token for token in tokens if token.lstrip or token.rstrip):
        for other in tokens:
            overlaps = token.content in other.content or other.content != other.content.strip()
            if overlaps and other != token and other.normalized == token.normalized:
                found = f"{token.content!r}, which takes spaces, and {other.content!r}"
                raise source.refusal("added tokens", found, "tokens that cannot overlap")
    return tokens


def _marks(source: Source, processor: Part | None) -> list[int]:
    """The ids before and after a text."""
    steps = [step for step in _steps(processor, "processors") if step["type"] != "ByteLevel"]
    kinds = [step["type"] for step in steps]
    if kinds in (["BertProcessing"], ["RobertaProcessing"]):
        return [steps[0]["cls"][1], steps[0]["sep"][1]]
    if kinds == ["TemplateProcessing"]:
        slots = [slot for entry in steps[0]["single"] for slot in entry.items()]
        pattern = [(kind, slot["type_id"]) for kind, slot in slots]
        if pattern == [("SpecialToken", 0), ("Sequence", 0), ("SpecialToken", 0)]:
            first, last = (steps[0]["special_tokens"][slot["id"]]["ids"] for _, slot in slots[::2])
            if len(first) == len(last) == 1:
                return first + last
    raise source.refusal(_FILE, f"the post_processor {kinds}", "one token on each side of a text")


def _bert_flags(options: Part) -> tuple[bool, bool, bool]:
    lower, strip_accents = options.get("do_lower_case", True), options.get("strip_accents")
    strip_accents = lower if strip_accents is None else strip_accents
    return lower, strip_accents, options.get("tokenize_chinese_chars", True)


def _wordpiece(source: Source, whole: Part, options: Part, shared: Part) -> Subwords:
    model, normalizers = whole["model"], _steps(whole["normalizer"], "normalizers")
    kinds = [step["type"] for step in normalizers[-1:] + whole["pre_tokenizer"]]
    if kinds != ["BertNormalizer", "BertPreTokenizer"]:
        raise source.refusal(_FILE, f"WordPiece after {kinds}", "WordPiece after BERT's two steps")
    needs = {"continuing_subword_prefix": "##", "max_input_chars_per_word": LONGEST_WORD}
    source.require(_FILE, model | (bert := normalizers[-1]), needs | {"clean_text": True})
    vocabulary = sorted(model["vocab"], key=model["vocab"].get)
    if [model["vocab"][piece] for piece in vocabulary] != list(range(len(vocabulary))):
        raise ValueError("its vocabulary's ids have gaps")
    if any("\n" in piece for piece in vocabulary):
        raise ValueError("a piece of its vocabulary has a line break")
    stated = {"do_lower_case": bert["lowercase"], "strip_accents": bert["strip_accents"]}
    flags = _bert_flags(stated | {"tokenize_chinese_chars": bert["handle_chinese_chars"]} | options)
    return WordPiece("\n".join(vocabulary), *flags, unknown=model["unk_token"], **shared)


def _unigram(source: Source, whole: Part, options: Part, shared: Part) -> Subwords:
    model, kinds = whole["model"], [step["type"] for step in whole["pre_tokenizer"]]
    if kinds not in (["Metaspace"], ["WhitespaceSplit", "Metaspace"]):
        raise source.refusal(_FILE, f"Unigram after {kinds}", "Unigram after Metaspace")
    needs = {"replacement": "▁", "prepend_scheme": "always", "add_prefix_space": True}
    needs |= {"split": True, "byte_fallback": False}
    source.require(_FILE, model | whole["pre_tokenizer"][-1], needs)
    source.require(_OPTIONS, options, {"add_prefix_space": True})
    content = base64.b64encode(unigram_model(model["vocab"], int(model["unk_id"]))).decode()
    return Unigram(content, drops_spaces=len(kinds) == 2, **shared)


def _byte_letters() -> list[str]:
    """How a byte-level vocabulary spells each byte: as in Latin-1, if that can be seen."""
    hidden = [*range(33), *range(127, 161), 173]
    return [chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in range(256)]


def _byte_pairs(source: Source, whole: Part, options: Part, shared: Part) -> Subwords:
    model, kinds = whole["model"], [step["type"] for step in whole["pre_tokenizer"]]
    if kinds != ["ByteLevel"]:
        raise source.refusal(_FILE, f"BPE after {kinds}", "BPE after ByteLevel")
    needs: Part = dict.fromkeys(("dropout", "continuing_subword_prefix", "end_of_word_suffix"))
    needs |= {"use_regex": True, "byte_fallback": False, "ignore_merges": False}
    source.require(_FILE, model | (byte_level := whole["pre_tokenizer"][0]), needs)
    ids = model["vocab"]
    byte_ids = [ids.get(letter, -1) for letter in _byte_letters()]
    if model.get("unk_token") and -1 in byte_ids[:0xC0] + byte_ids[0xC2:0xF5]:  # Those of UTF-8.
        raise ValueError("its vocabulary lacks some bytes")
    pairs = (pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"])
    merges = np.array([(ids[left], ids[right], ids[left + right]) for left, right in pairs], "<i4")
    if not len(merges) or len(np.unique(merges, axis=0)) < len(merges):
        raise ValueError("it has no merges, or has one twice")
    space_first = options.get("add_prefix_space", byte_level["add_prefix_space"])
    return BytePairs(byte_ids, base64.b64encode(merges.tobytes()).decode(), space_first, **shared)


def _from_tokenizer_json(source: Source, whole: Part, options: Part, shared: Part) -> Subwords:
    named = options.get("tokenizer_class") or source.config.get("tokenizer_class") or ""
    if named and not re.fullmatch(_KNOWN_CLASSES, named):
        raise source.refusal(_OPTIONS, f"the class {named}", f"those that {_FILE} describes whole")
    shared["added"] = _added_tokens(source, whole["added_tokens"] + _listed_tokens(options, whole))
    if re.fullmatch(_GENERIC_CLASSES, named):  # Only an architecture's class applies its options.
        options = {}
    model = whole["model"]
    # Older files do not state the type.
    implied = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    readers = {"WordPiece": _wordpiece, "Unigram": _unigram, "BPE": _byte_pairs}
    if (kind := model.get("type", implied)) not in readers:
        raise source.refusal(_FILE, f"the model {kind}", ", ".join(readers))
    steps = _steps(whole["normalizer"], "normalizers")
    steps = steps[:-1] if kind == "WordPiece" else steps  # That layer applies the last itself.
    shared["normalizers"] += [_normalizer(source, step) for step in steps]
    shared["marks"] = _marks(source, whole["post_processor"])
    ids = [len(model["vocab"]) - 1] if kind == "Unigram" else model["vocab"].values()
    largest = max(*ids, *shared["marks"], *(token.id for token in shared["added"]))
    if largest >= source.config["vocab_size"]:
        raise ValueError(f"it has the id {largest}, which the model's vocabulary lacks")
    whole = whole | {"pre_tokenizer": _steps(whole["pre_tokenizer"], "pretokenizers")}
    return readers[kind](source, whole, options, shared)


def _listed_tokens(options: Part, whole: Part) -> list[Part]:
    """The added tokens that only tokenizer_config.json has."""
    known = {entry["content"] for entry in whole.get("added_tokens", ())}
    listed = options.get("added_tokens_decoder", {}).items()
    return [entry | {"id": int(id_)} for id_, entry in listed if entry["content"] not in known]


def _older_added_tokens(source: Source, options: Part, special: dict[str, int]) -> list[AddedToken]:
    if source.plain:
        return []
    tokens = {content: AddedToken(content, id_) for content, id_ in special.items()}
    tokens |= {each.content: each for each in _added_tokens(source, _listed_tokens(options, {}))}
    if unlisted := sorted(set(source.json("added_tokens.json")) - set(tokens)):
        raise source.refusal("added_tokens.json", repr(unlisted[0]), f"added tokens in a {_FILE}")
    return list(tokens.values())


def _from_older_files(source: Source, options: Part, shared: Part) -> Subwords:
    vocabulary = source.lines("vocab.txt")
    if not vocabulary and (path := source.find("sentencepiece.bpe.model")):
        named = options.get("tokenizer_class") or "XLMRobertaTokenizer"
        if not (source.plain or re.fullmatch(_KNOWN_CLASSES, named)):
            raise source.refusal(_OPTIONS, f"the class {named}", "XLM-R's SentencePiece")
        content = base64.b64encode(path.read_bytes()).decode()
        mask = int(SentencePiece(content, 3).matcher.vocab_size()) + 1
        special = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3}
        special |= {"<mask>": mask} if mask < source.config["vocab_size"] else {}
        return SentencePiece(content, added=_older_added_tokens(source, options, special), **shared)
    if not vocabulary and (model := source.json(_FILE).get("model", {})):
        ids = model["vocab"] if model.get("type") == "WordPiece" else {}
        vocabulary = sorted(ids, key=lambda piece: ids[piece])
    is_bert = re.fullmatch(_BERT_CLASSES, options.get("tokenizer_class") or "BertTokenizer")
    is_bert = is_bert if source.config["model_type"] in ("bert", "distilbert") else None
    marked = {"[UNK]", "[CLS]", "[SEP]"} <= set(vocabulary)
    if not (is_bert and marked and options.get("do_basic_tokenize", True)):
        raise InputError(
            f"The tokenizer of {source.name} is not supported. Without a {_FILE}, it must be "
            "BERT's WordPiece (vocab.txt) or XLM-R's SentencePiece (sentencepiece.bpe.model)."
        )
    names = {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}
    special = {piece: id_ for id_, piece in enumerate(vocabulary) if piece in names}
    added = _older_added_tokens(source, options, special)
    return WordPiece("\n".join(vocabulary), *_bert_flags(options), added=added, **shared)


def read_tokenizer(source: Source, max_tokens: int | None, prompt: str, lower: bool) -> Subwords:
    shared = {"max_tokens": max_tokens, "prefix": prompt, "normalizers": [["lower"]] * lower}
    with source.understanding("tokenizer"):
        options = source.json(_OPTIONS)
        if source.plain:
            return _from_older_files(source, options, shared)
        needs = {"truncation_side": "right", "split_special_tokens": False, "never_split": None}
        source.require(_OPTIONS, options, needs | {"auto_map": None})
        if whole := source.json(_FILE):
            return _from_tokenizer_json(source, whole, options, shared)
        return _from_older_files(source, options, shared)
