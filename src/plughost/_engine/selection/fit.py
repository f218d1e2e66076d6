from plughost._engine.selection.lexical import LexicalIndex


class Evidence:
    def __init__(
        self, index: LexicalIndex, terms: list[str], cosines: dict[str, float] | None
    ) -> None:
        self.scores = index.scores(terms)

    def fits(self, name: str, *, as_runner_up: bool) -> bool:
        return True

    def shown_score(self, name: str) -> float:
        return self.scores[name] / (self.scores[name] + 4)
