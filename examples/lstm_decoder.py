"""A decoder: an LSTM over the words, followed by attention to the audio."""

from torch import nn

from aac import parts


class Network(nn.Module):
    def __init__(self, words, dim, heads):
        super().__init__()
        self.embedding = nn.Embedding(words, dim)
        self.lstm = nn.LSTM(dim, dim, batch_first=True)
        self.attention = nn.MultiheadAttention(dim, heads, batch_first=True)
        self.output = nn.Linear(dim, words)

    def forward(self, tokens, frames, padding):
        states, _ = self.lstm(self.embedding(tokens))
        attended, _ = self.attention(states, frames, frames, key_padding_mask=padding)
        return self.output(states + attended)


class Lstm(parts.Decoder):
    word2vec = True  # `embedding` starts from Word2Vec, as the paper's decoder does.

    heads: int = 2

    def build(self, words):
        return Network(words, self.dim, self.heads)
