"""Trains a small network on Fashion-MNIST with MindSpore's Model, fed by mindrecord."""

import mindspore
import numpy as np
from fashion_mnist import arguments, convert, pipeline
from mindspore import nn
from mindspore.train import Model

options = arguments()
# This seeds the pipeline too.
mindspore.set_seed(0)
train = pipeline(convert(options.source, "train"), training=True)
test = pipeline(convert(options.source, "t10k"), training=False)

network = nn.SequentialCell(nn.Flatten(), nn.Dense(784, 256), nn.ReLU(), nn.Dense(256, 10))
rates = np.linspace(2e-3, 1e-5, options.epochs * train.get_dataset_size()).tolist()
model = Model(network, nn.CrossEntropyLoss(), nn.Adam(network.trainable_params(), rates), metrics={"accuracy"})
model.train(options.epochs, train)
print(f"Test accuracy: {model.eval(test)['accuracy']:.1%}")
