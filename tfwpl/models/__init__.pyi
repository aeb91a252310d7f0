from .cnn.text_cnn import TextCNN as TextCNN
