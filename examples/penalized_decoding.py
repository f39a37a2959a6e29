"""A decoding method: the likeliest word each time, with a penalty on words already used."""

import torch

from aac import parts


class Penalized(parts.Decoding):
    penalty: float = 1.0

    def generate(self, model, memory):
        clips, device = len(memory[0]), memory[0].device
        tokens = torch.full((clips, 1, 1), model.start, device=device)  # clips, captions, length
        for _ in range(self.max_words):
            log_p = model.log_probs(tokens, memory)
            log_p.scatter_(2, tokens, log_p.gather(2, tokens) - self.penalty)
            ended = tokens[..., -1:] == model.end
            word = log_p.argmax(2, keepdim=True).masked_fill(ended, model.end)
            tokens = torch.cat([tokens, word], 2)
        return [model.vocabulary.decode(ids) for ids in tokens[:, 0].tolist()]
