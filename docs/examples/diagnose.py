"""Compile the pump's network for its budget, replay its log, and name the likeliest faults in each row."""

import csv
import tomllib
from pathlib import Path

import microbayes

HERE = Path(__file__).parent
CONFIG, LOG = HERE / "pump.toml", HERE / "readings.csv"
LIKELY = 0.5


def show_budget(image: microbayes.Image) -> None:
    budget = tomllib.loads(CONFIG.read_text("utf-8"))["ram"]
    account = image.account()
    parts = {item: account.pop(item) for item in ("interpreter", "image", "caches")}
    parts["the rest"] = sum(account.values())
    milliseconds = 1000 * image.estimate().seconds["Pico"]
    print(f"The budget is {budget} of RAM. The pump's model needs {image.ram_bytes:,} bytes:")
    print("  " + ", ".join(f"{item} {size:,}" for item, size in parts.items()))
    print(f"A diagnosis takes {image.work:,} multiply-adds, an estimated {milliseconds:.0f} ms on a Pico.")


def show_row(time: str, cells: list[str]) -> None:
    print(f"{time:<7}" + "".join(f"{cell:<14}" for cell in cells).rstrip())


def diagnosis(posteriors: dict[str, dict[str, float]]) -> str:
    # In this network a part's first state is the healthy one, and the others are faults.
    faults = [
        (p, part, state) for part, states in posteriors.items() for state, p in list(states.items())[1:]
    ]
    faults.sort(reverse=True)
    first, second = (f"{part} {state} {p:.0%}" for p, part, state in faults[:2])
    return f"{'CHECK' if faults[0][0] > LIKELY else 'all clear'}: {first}, then {second}"


def main() -> None:
    image = microbayes.compile(HERE / "pump.bif", config=CONFIG)
    show_budget(image)

    model = image.model("auto")
    with_thresholds = model.roles()["sensors"]
    with LOG.open(newline="", encoding="utf-8") as file:
        (_, *sensors), *rows = csv.reader(file)
    print("\nThe sensors' readings, and the likeliest faults:\n")
    show_row("time", sensors)
    for time, *readings in rows:
        model.clear()
        cells = []
        for sensor, reading in zip(sensors, readings, strict=True):
            if not reading:
                cells.append("not read")
            elif model.index(sensor) in with_thresholds:
                state = model.measure(sensor, int(reading))
                cells.append(f"{reading} {model.names(sensor)[state] if state >= 0 else 'invalid'}")
            else:
                model.observe(sensor, reading)
                cells.append(reading)
        model.run()
        show_row(time, cells)
        show_row("", [f"-> {diagnosis(model.posteriors())}"])
        print()


if __name__ == "__main__":
    main()
