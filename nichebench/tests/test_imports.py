"""The import graph has no cycle, counting imports inside functions and for type checking."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_an_import_cycle():
    graph = grimp.build_graph("nichebench", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "nichebench.core.arm" in imports["nichebench.arm"]
    TopologicalSorter(imports).prepare()  # raises a CycleError that names the modules
