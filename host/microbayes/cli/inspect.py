"""show an image's account, and the nodes of its plan"""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from microbayes.cli import shared

if TYPE_CHECKING:
    from microbayes.image.image import Image


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image")
    parser.add_argument(
        "--nodes", action="store_true", help="list each node's cutset, context, scope and cache factor"
    )
    shared.define_json(parser)


def run(args: argparse.Namespace) -> None:
    from microbayes.image.image import Image

    image = Image.open(args.image)
    model = image.model("cpython")
    names = model.names()
    about = {role: [names[v] for v in variables] for role, variables in model.roles().items() if variables}
    nodes = _nodes(image, names) if args.nodes else []
    if args.json:
        variables = {name: model.names(v) for v, name in enumerate(names)}
        shared.print_json(
            {**shared.facts(image), "variables": variables, **about, **({"nodes": nodes} if nodes else {})}
        )
        return
    print(shared.describe(image))
    for role, members in about.items():
        listed = (
            f"all {len(names):,} variables"
            if len(members) == len(names) > 8
            else ", ".join(map(str, members))
        )
        print(f"--{role}: {listed}")
    for node in nodes:
        children = " and ".join("a leaf" if child is None else f"node {child}" for child in node["children"])
        cache = (
            f"{node['cells']:,} cells"
            if node["cells"]
            else "a result"
            if node["area"] == "results"
            else "no cache"
        )
        print(f"\nnode {node['node']}, from {children}: cache factor {node['cache_factor']:.4g}, {cache}")
        for key, otherwise in (("cutset", "-"), ("context", "-"), ("scope", "the whole run")):
            print(f"  {key:<8} {', '.join(node[key]) or otherwise}")


def _nodes(image: "Image", names: list[Any]) -> list[dict[str, Any]]:
    from microbayes.image.nodes import nodes

    def named(variables: Iterable[int]) -> list[str]:
        """Variables that can be neither queried nor observed have only a number."""
        return [names[v] if v < len(names) and isinstance(names[v], str) else f"#{v}" for v in variables]

    return [
        {
            "node": number,
            "children": node.children,
            "cutset": named(sorted(node.cutset)),
            "context": named(sorted(node.context)),
            "scope": named(node.scope),
            "cache_factor": node.cache_factor,
            "cells": node.cells,
            "area": node.area,
            "work": node.work,
        }
        for number, node in enumerate(nodes(image.summary))
    ]
