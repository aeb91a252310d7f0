"""One model for Reuters' ten topics, with a `fit` of your own to edit.

A story may have several topics, so each output is its own ranking problem. Strings go straight
into the model: the tokenizer is its first layer.

Usage: python trainers/reuters.py
"""

import keras
import tensorflow as tf

import tfwpl

keras.utils.set_random_seed(0)
splits = tfwpl.data.split_corpus(tfwpl.data.load_corpus("reuters"))
train, held_out = splits.train, splits.validation
validation = tf.data.Dataset.from_tensor_slices((held_out.texts, held_out.targets)).batch(128)

tokenizer = tfwpl.text.Tokenizer.from_texts(train.texts)
cnn = tfwpl.models.TextCNN(tokenizer.size, len(splits.labels), widths=(1, 2, 3), word_dropout=0.1)
cnn.set_word_vectors(tfwpl.text.embedding_matrix(tokenizer))
model = keras.Sequential([keras.Input((), dtype="string"), tokenizer, cnn])

model.compile(
    optimizer="adam",
    loss=tfwpl.WPLoss(temperature=0.1, from_logits=True),
    metrics=[tfwpl.metrics.AveragePrecision(name="ap"), tfwpl.metrics.PairlessBatches()],
    jit_compile=False,  # XLA has no strings.
)
stop = keras.callbacks.EarlyStopping("val_ap", patience=2, restore_best_weights=True)
batches = tfwpl.balanced_batches(train.texts, train.targets, min_positives=8)
model.fit(batches, validation_data=validation, epochs=10, callbacks=[stop], shuffle=False)

version = tfwpl.export(
    model, "saved_models/topics", validation_data=validation, labels=splits.labels
)
print(tfwpl.evaluate(version, "reuters")["macro"])
