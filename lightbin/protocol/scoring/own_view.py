"""The public state as one peer sees it, with what only that peer knows."""

from collections.abc import Mapping

import numpy as np

from lightbin.protocol.reputation.mechanisms import Mechanism
from lightbin.protocol.scoring.adaptive.outlook import Outlook
from lightbin.protocol.scoring.adaptive.predictor import Predictor
from lightbin.protocol.scoring.paper.player import PaperPlayer
from lightbin.protocol.scoring.public import PublicState


class OwnView:
    def __init__(
        self,
        public: PublicState,
        serial: int | None,
        opinions: Mapping[int, int],
        mechanism: Mechanism,
    ) -> None:
        """`opinions` are grades by object, with 0 for a pass. They must cover the window."""
        self.public = public
        self.serial = serial
        self.opinions = opinions
        self.pinned: frozenset[int] = frozenset()
        self.muted: frozenset[int] = frozenset()
        self.paper: PaperPlayer | None = None
        self._mechanism = mechanism

    @property
    def me(self) -> int | None:
        """Its id, while it can take part."""
        if self.serial is None or self.serial in self.public.agenda.barred:
            return None
        return self.public.group.id_of.get(self.serial)

    @property
    def is_sealer(self) -> bool:
        return self.me is not None and self.public.group.is_sealer(self.me)

    @property
    def hand(self) -> list[int]:
        return [] if self.serial is None else self.public.survey.hand(self.serial)

    @property
    def promised(self) -> int:
        return 0 if self.serial is None else self.public.survey.promised(self.serial)

    def open_objects(self) -> list[int]:
        """Those that the latest deal can have been about."""
        objects, last = self.public.survey.state.objects, self.public.agenda.batch_round
        is_dealt = objects.added_round <= (np.inf if last is None else last)
        numbers: list[int] = objects.number[objects.is_open & is_dealt].tolist()
        return numbers

    def predictor(self, outlook: Outlook | None = None) -> Predictor:
        outlook = outlook or self.public.outlook(self.muted)
        return Predictor(
            outlook, self.serial, self.opinions, pinned=self.pinned, mechanism=self._mechanism
        )

    def plain_predictor(self) -> Predictor:
        """For whatever goes on the board, which must not show whom it pins or mutes."""
        return Predictor(self.public.outlook(), self.serial, self.opinions)
