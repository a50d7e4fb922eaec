"""Compiles the loop's parts only to be linked into it.

numba optimises each function and makes its machine code, and does so again within every caller.
The loop is eight calls deep, and only the outermost copy ever runs.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unbuilt(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # which keeps a whole copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # so LLVM makes no code for it
        super()._finalize_final_module()


class _AlwaysInlined(_Unbuilt):
    """numba's own `forceinline` compiles a part again for callers that don't have it."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("alwaysinline")
        super().add_ir_module(module)


class Called(Compiler):
    library = _Unbuilt

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class Inlined(Called):
    library = _AlwaysInlined
