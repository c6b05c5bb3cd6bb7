"""What each of an image's variables is there for."""

from microbayes.image.summary import Summary
from ubayes import layout
from ubayes.directory import domain_of, listed_count


def roles_of(summary: Summary) -> dict[str, list[int]]:
    """The variables, by index, for each option that the image was compiled with."""
    column, count = summary.column, listed_count(summary.registers)

    def having(entries: list[int]) -> list[int]:
        return [v for v, entry in enumerate(entries[:count]) if entry]

    flags = (summary.data[domain_of(summary.registers, summary.data, v)] for v in range(count))
    return {
        "query": having(column(layout.POSTERIORS)),
        "observe": having([each & layout.OBSERVABLE for each in flags]),
        "soft": having(column(layout.LIKELIHOODS)),
        "sensors": having(column(layout.THRESHOLDS)),
        "joint": column(layout.JOINT)[3::2],
        "map": having(column(layout.MAP)[1:]),
        "mpe": having(column(layout.MPE)[1:]),
    }
