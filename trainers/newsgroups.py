"""One newsgroup against the other nineteen, with the paper's CNN and plain `model.fit`.

Usage: python trainers/newsgroups.py [GROUP]
"""

import sys

import keras

import tfwpl

GROUP = sys.argv[1] if len(sys.argv) > 1 else "comp.graphics"

keras.utils.set_random_seed(0)
data = tfwpl.data.split_corpus(tfwpl.data.load_corpus("20newsgroups"), positive=[GROUP])
tokenizer = tfwpl.text.Tokenizer.from_texts(data.train.texts, max_tokens=256)
cnn = tfwpl.models.TextCNN(tokenizer.size)
cnn.set_word_vectors(tfwpl.text.embedding_matrix(tokenizer))

cnn.compile("adam", tfwpl.WPLoss(from_logits=True), metrics=[tfwpl.metrics.AveragePrecision()])
cnn.fit(
    tfwpl.balanced_batches(tokenizer(data.train.texts), data.train.targets),
    validation_data=(tokenizer(data.validation.texts), data.validation.targets),
    epochs=10,
    shuffle=False,  # The batches are shuffled already.
    callbacks=[
        keras.callbacks.EarlyStopping(
            "val_average_precision", patience=2, restore_best_weights=True
        )
    ],
)

# With the tokenizer in front, the served model takes raw strings.
model = keras.Sequential([keras.Input((), dtype="string"), tokenizer, cnn])
held_out = data.validation.texts, data.validation.targets
version = tfwpl.export(model, f"saved_models/{GROUP}", validation_data=held_out, labels=data.labels)
print(tfwpl.evaluate(version, "20newsgroups"))
