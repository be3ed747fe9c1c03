"""The constants of ``policylab.methods``, but for those that bound time or set what is shown."""

from benchmarks.ablation import designs as d
from benchmarks.ablation import guard_designs as g
from benchmarks.ablation import measures, misses, regrets
from benchmarks.ablation import rule_designs as r
from benchmarks.ablation.ablation import Ablation
from policylab.methods import objectives
from policylab.methods.benefit import model, steps
from policylab.methods.checks import data, values
from policylab.methods.evaluate import evaluation
from policylab.methods.learn import line_search, published, tree_rewards, tree_search, trees

HUGE = 1e9

SEARCHES = [
    Ablation(line_search, "SMOOTH_RIDGE", 1.0, r.graded_arms, regrets.line),
    Ablation(line_search, "NOISE_HURDLE", HUGE, r.cubic, regrets.line),
    Ablation(line_search, "NOISE_HURDLE", 0, d.sparse, regrets.line),
    Ablation(line_search, "JUMP_HURDLE", HUGE, r.small_jump, regrets.line, 300),
    Ablation(line_search, "JUMP_HURDLE", -HUGE, d.sparse, regrets.line),
    Ablation(line_search, "TREND_HURDLE", -HUGE, r.graded_arms, regrets.line, 100),
    Ablation(line_search, "TREND_HURDLE", HUGE, r.jump, regrets.line, 60),
    Ablation(line_search, "ASCENT_STEPS", 0, r.jump, regrets.line, 60),
    Ablation(line_search, "STEP_SIZE", 0.03, r.jump, regrets.line, 60),
    Ablation(line_search, "MOMENTUM", 0, r.jump, regrets.quantile_line, 100),
    Ablation(line_search, "WIDEST", 0.05, r.jump, regrets.line, 60),
    Ablation(line_search, "NARROWEST", HUGE, r.two_peaks, regrets.line, 60),
    Ablation(line_search, "SINGLE_TERM_STARTS", 0, r.both_ends, regrets.line, 60),
    Ablation(objectives, "SETTLED", HUGE, r.cure, regrets.rationed_line),
    Ablation(tree_rewards, "LEAST_CORRECTION", 1, r.slope, regrets.tree, 100),
    Ablation(tree_rewards, "LEAST_CORRECTION", 0, r.checkerboard, regrets.tree, 100),
    Ablation(tree_rewards, "MODELS_WORTH", HUGE, r.large_checkerboard, regrets.tree, 40),
    Ablation(steps, "DEPTH", 0, r.patchwork, regrets.tree, 100),
    Ablation(steps, "SPLIT_PENALTY", 0, r.slope, regrets.tree, 100),
    Ablation(trees, "LEAST_LEAF_SHARE", 0, r.patchwork, regrets.tree, 100),
    Ablation(trees, "PARTS", 3, r.box, regrets.tree, 200),
    Ablation(tree_search, "BINS", 8, r.patchwork, regrets.tree),
    Ablation(published, "EVALUATIONS_PER_TERM", 1, r.jump, regrets.published_line),
    Ablation(published, "SIMPLEX", 0.01, r.jump, regrets.published_line),
]
BENEFIT = [
    Ablation(model, "SHARE_FACTOR", 0, r.patchwork, measures.benefit, 40),
    Ablation(model, "SHARE_FACTOR", HUGE, r.slope, measures.benefit, 100),
]
GUARDS = [
    Ablation(evaluation, "SPARE_EVENTS", 0, g.few_events, misses.mean_interval, 200),
    Ablation(values, "EFFECTIVE_SIZE", (0, 0), g.tiny, misses.mean_interval, 200),
    Ablation(values, "PEOPLE_IN_TAIL", (0, 0), g.tail, misses.tail_interval, 100),
    Ablation(values, "UNLIKELY_SHARE", (1, 1), g.no_overlap, misses.mean_interval, 100),
    Ablation(data, "EVENTS", (0, 0), g.few_spenders, misses.mean_interval, 200),
    Ablation(data, "CONTRADICTION", 0, g.falsely_randomised, misses.mean_interval, 100),
]
ABLATIONS = [*SEARCHES, *BENEFIT, *GUARDS]
