"""Prints tests/fixtures/encoders.json: transformers' tokens and vectors for some awkward texts."""

import json

import torch
import transformers

NAMES = ["all-MiniLM-L6-v2", "paraphrase-multilingual-MiniLM-L12-v2"]
TEXTS = [
    "My card was charged twice, and I'd like a refund!",
    "",
    "  tabs\tand\r\nline breaks\u00a0 too ",
    "Ünïcödé café naïve Straße İstanbul ΟΔΟΣ",
    "e\u0301 zero\u200bwidth soft\u00adhyphen",
    "请退款，谢谢。返金してください 환불해 주세요",
    "Верните деньги; أريد استرداد المبلغ; पैसे वापस",
    "$12.50 + 3% = €? a_b^c `x` <b>~|</b> «so» — 😀👍🏽",
    "ｆｕｌｌ ｗｉｄｔｈ ﬁ ½",
    "unaffable " + "antidisestablishmentarianism" * 4,
    "long " * 100,
]

found = {}
for name in (f"sentence-transformers/{name}" for name in NAMES):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModel.from_pretrained(name)
    ids = tokenizer(TEXTS, truncation=True, max_length=64)["input_ids"]
    totals = torch.cat([model(torch.tensor([row])).last_hidden_state.sum(1) for row in ids])
    vectors = torch.nn.functional.normalize(totals)[:, ::24].double().round(decimals=5)
    found[name] = {"ids": ids, "every 24th": vectors.tolist()}
print(json.dumps({"texts": TEXTS, "models": found}))
