"""The classes that have a view of their own, and the functions that make it. Names keep imports lazy."""

from typing import Final

_ANALYSES = (
    "irnb.analysis.queries.block_facts.Frequencies",
    "irnb.analysis.queries.block_facts.Liveness",
    "irnb.analysis.queries.block_facts.PostDominators",
    "irnb.analysis.queries.call_facts.CallGraph",
    "irnb.analysis.queries.loop_facts.Loops",
    "irnb.analysis.queries.memory_facts.AliasQueries",
    "irnb.analysis.queries.value_facts.Bits",
    "irnb.analysis.queries.value_facts.Ranges",
)

# These also show their view when they are a cell's last value.
REPORTS: Final = {
    **dict.fromkeys(_ANALYSES, "irnb.notebook.research.analyses:view"),
    "irnb.research.rules.Rules": "irnb.notebook.research.verdicts:rules_view",
    "irnb.research.verdict.Verdict": "irnb.notebook.research.verdicts:verdict_view",
    "irnb.research.equivalence.StepVerdicts": "irnb.notebook.research.verdicts:steps_view",
    "irnb.research.user_analysis.Facts": "irnb.notebook.research.dataflow:view",
    "irnb.research.bugs.blaming.Blame": "irnb.notebook.research.reports:blame_view",
    "irnb.research.bugs.fuzzing.Fuzzing": "irnb.notebook.research.reports:fuzzing_view",
    "irnb.research.discovery.findings.Discovery": "irnb.notebook.research.discoveries:view",
    "irnb.research.experiments.comparison.Comparison": "irnb.notebook.research.reports:comparison_view",
    "irnb.research.experiments.searching.Search": "irnb.notebook.research.reports:search_view",
}

_KERNELS = (
    "irnb.gpu.kernel.KernelDescriptor",
    "irnb.gpu.rewrites.pipeline.KernelTrace",
    "irnb.gpu.simulator.Simulation",
    "irnb.gpu.advice.PerfAuditReport",
    "irnb.gpu.emitters.auditing.EmitterAuditReport",
)

VIEWS: Final = REPORTS | dict.fromkeys(_KERNELS, "irnb.notebook.gpu.explorer:view")
