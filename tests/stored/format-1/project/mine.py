from sklearn.linear_model import LogisticRegression
from torch import nn

from pllbench import ClassicalMethod, DeepMethod, Settings


class MineSettings(Settings):
    scale: float = 1.0


class Mine(DeepMethod):
    settings_type = MineSettings

    def loss(self, logits, batch):
        return -((self.settings.scale * logits).softmax(-1) * batch.candidates).sum(-1).log().mean(-1)


class First(ClassicalMethod):
    def fit(self, features, candidates):
        self.labels = candidates.argmax(1)
        self.model = LogisticRegression().fit(features, self.labels)

    def predict(self, features):
        return self.model.predict(features)

    def recovered_labels(self):
        return self.labels


def body(shape):
    return nn.Sequential(nn.Linear(shape[0], 4), nn.Tanh())
