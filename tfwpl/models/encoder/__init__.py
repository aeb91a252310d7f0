"""The encoder branch: a pretrained BERT, fine-tuned."""
