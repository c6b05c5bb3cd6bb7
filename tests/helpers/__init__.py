"""What the tests share: oracles, sample networks, and real or emulated boards."""
