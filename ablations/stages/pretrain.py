"""`keywords` pre-training of an encoder."""

from typing import TYPE_CHECKING

from ablations.stages.phase import Trained
from ablations.stages.stage import WEIGHTS, Context

if TYPE_CHECKING:
    from aac.training.keywords import Tagging


class Pretrain(Trained):
    kind = "pretrain"
    scopes = (*Trained.scopes, "pretraining")

    def task(self, context: Context) -> "Tagging":
        from aac.training.keywords import Tagger, Tagging, common_keywords, tag_matrix
        from ablations.stages.networks import encoder_of, fitting_data

        clips = context.corpus.splits["development"]
        keywords = common_keywords(clips, self.settings.pretrain.keywords)
        prior = tag_matrix(clips, keywords).mean(0)
        tagger = Tagger(encoder_of(self, context), prior).to(context.device)
        training, validation, *splits = fitting_data(self, context, tagger.encoder)
        return Tagging(tagger, self.settings, training, validation, splits[0], splits[1], keywords)

    def save(self, task: "Tagging", context: Context) -> None:
        from aac.models.tensors import save_tensors

        save_tensors(context.draft / WEIGHTS, task.training.encoder.state_dict())
