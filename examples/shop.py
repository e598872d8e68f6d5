"""A bicycle shop's handbook and tools, with as much text as real ones have."""

from typing import Any

_KINDS = ("front wheel", "rear wheel", "inner tube", "rim tape", "brake pads", "chain", "saddle", "bell")
_SIZES = ("20 inch", "24 inch", "26 inch", "27.5 inch", "28 inch", "29 inch")
_PARTS = [f"{kind}, {size}" for kind in _KINDS for size in _SIZES]
_EVENTS = ("packed", "collected", "sorted", "dented at the depot", "out for delivery", "delivered")

HANDBOOK = "\n".join(
    f"Rule {number}, for the {part}: it may be returned within {14 + number} days, unless it was fitted. "
    f"If it arrives damaged, waive the photograph under {20 + 5 * number} euros, and let them keep it. "
    f"The warranty runs for {1 + number % 3} years from delivery, and does not cover wear."
    for number, part in enumerate(_PARTS, 1)
)

# The tools of the shop's back office, as a server would offer them all at once. No customer needs one.
BACK_OFFICE = {
    f"{action}_{record}": (
        f"{action.title()} a record of the kind '{record}' in the shop's books. Use this only when a member "
        f"of staff asks for it by the {record}'s number. The change is logged under their name, and the "
        "accountant sees it the next morning. It fails if the month has been closed, or if somebody else is "
        "editing the record. It returns the record as it stands afterwards, with its history."
    )
    for record in ("invoice", "supplier", "payslip", "voucher")
    for action in ("create", "update", "approve", "archive")
}


def find_order(id: str) -> Any:
    lines = [
        {
            "part": part,
            "price": 4 * len(part),
            "quantity": 1 + n % 4,
            "state": "shipped",
            "shelf": f"N-{n:03}",
        }
        for n, part in enumerate(_PARTS)
    ]
    return {"order": id, "parcel": "P-77", "lines": lines}


def track_parcel(id: str) -> Any:
    return [
        {"parcel": id, "day": day, "hour": hour, "event": event, "scanner": f"gate {hour} of depot {day}"}
        for day, event in enumerate(_EVENTS)
        for hour in range(6, 18)
    ]


def check_stock(id: str) -> Any:
    stock = [
        {"part": part, "north warehouse": 3 + n % 5, "south warehouse": n % 2}
        for n, part in enumerate(_PARTS)
    ]
    return {"asked for": id, "stock": stock}


def send_replacement(id: str) -> Any:
    return {"order": id, "parcel": "P-91", "state": "the replacement is being packed"}


TOOLS = {tool.__name__: tool for tool in (find_order, track_parcel, check_stock, send_replacement)}
