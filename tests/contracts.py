"""A contract for import-linter, whose own wildcards cannot match a leading underscore."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """A module whose name starts with an underscore is imported only from inside its folder."""

    def check(self, graph, verbose):
        private = [name for name in graph.modules if name.rpartition(".")[2].startswith("_")]
        intrusions = [
            f"{importer} imports {name}"
            for name in private
            for importer in graph.find_modules_that_directly_import(name)
            if not f"{importer}.".startswith(name[: name.rfind(".") + 1])
        ]
        return ContractCheck(kept=not intrusions, metadata={"intrusions": sorted(intrusions)})

    def render_broken_contract(self, check):
        for intrusion in check.metadata["intrusions"]:
            output.print_error(intrusion, bold=False)
