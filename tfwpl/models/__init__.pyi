from .cnn.text_cnn import TextCNN as TextCNN
from .table.table_net import TableNet as TableNet
