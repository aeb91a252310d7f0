"""The encoder branch: a pretrained transformer, fine-tuned."""
