"""Random graphs of all primitives: the compiled values and gradients are NumPy's."""

import numpy as np
import scipy.special
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels.agreement import assert_agrees

from slicpy.arrays import data, gradient, linalg, movement, variable
from slicpy.arrays.arithmetic import softplus
from slicpy.arrays.reductions import running_sum
from slicpy.arrays.scan import scan
from slicpy.native.jit import Processor

LENGTHS = [0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7, 8, 9, 17, 40]
LARGEST = 4000


class Graph:
    """Each step makes a node from `x`, and from new leaves or earlier nodes."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.values, self.nodes = {}, []
        self.lengths = self.rng.choice(LENGTHS, 3).tolist()

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def shape(self, rank):
        return tuple(self.pick(self.lengths) for _ in range(rank))

    def leaf(self, numbers, known=None):
        if self.rng.random() < 0.4 if known is None else known:
            return data(numbers)
        made = variable("x", numbers.shape, float if numbers.dtype == float else int)
        self.values[made] = numbers
        return made

    def like(self, shape):
        earlier = [node for node in self.nodes if node.shape == shape]
        if earlier and self.rng.random() < 0.6:
            return self.pick(earlier)
        return self.leaf(np.asarray(self.rng.normal(size=shape)))

    def partner(self, x):
        shape = tuple(self.pick([1, length, length]) for length in x.shape)
        return self.like(shape[self.rng.integers(x.ndim + 1) :])

    def axis(self, x):
        return int(self.rng.integers(x.ndim))

    def unary(self, x):
        forms = [np.sin, np.tanh, softplus, scipy.special.expit, np.negative]
        return self.pick([*forms, lambda x: np.log(x * x + 0.5)])(x)

    def binary(self, x):
        forms = [np.add, np.subtract, np.multiply, np.logaddexp, lambda a, b: a / (b * b + 1)]
        return self.pick(forms)(x, self.partner(x))

    def choose(self, x):
        return np.where(self.partner(x) > 0.123, x, self.partner(x))

    def cases(self, x):
        condition = data(self.rng.random(x.shape[self.axis(x) :]) < self.rng.random())
        return np.where(condition, scipy.special.log_ndtr(np.sin(x)), self.partner(x))

    def outer(self, x):
        return x[..., None] * self.like(self.shape(1))

    def broadcast(self, x):
        return movement.broadcast(x, self.shape(1) + x.shape)

    def reshape(self, x):
        return movement.reshape(x, self.pick([(x.size,), x.shape[::-1], (1, *x.shape)]))

    def transpose(self, x):
        return movement.transpose(x, tuple(self.rng.permutation(x.ndim).tolist()))

    def window(self, x):
        axis = self.axis(x)
        part = self.pick([np.s_[1:], np.s_[:-1], np.s_[::-1], np.s_[1::2], np.s_[:1], np.s_[-3:]])
        return movement.window(x, axis, range(x.shape[axis])[part])

    def concatenate(self, x):
        axis = self.axis(x)
        other = self.like((*x.shape[:axis], *self.shape(1), *x.shape[axis + 1 :]))
        return movement.concatenate([other, x], axis)

    def take(self, x):
        axis = self.axis(x)
        if not x.shape[axis]:
            return x
        index = self.rng.integers(x.shape[axis], size=self.shape(self.pick([0, 1, 1, 2])))
        return movement.take(x, self.leaf(np.asarray(index), self.rng.random() < 0.8), axis)

    def scatter_add(self, x):
        axis, length = self.axis(x), self.pick(self.lengths) + 1
        index = self.rng.integers(length, size=x.shape[axis])
        return movement.scatter_add(x, self.leaf(index, self.rng.random() < 0.8), axis, length)

    def reduce(self, x):
        axes = tuple({self.axis(x), self.axis(x)})
        return x.max(axes) if x.size and self.rng.random() < 0.3 else x.sum(axes)

    def running_sum(self, x):
        return running_sum(x, self.axis(x), self.pick([False, True]))

    def matmul(self, x):
        x = x if x.ndim > 1 else x[:, None]
        batch = self.pick([(), x.shape[:-2]])
        return linalg.matmul(self.like((*batch, *self.shape(1), x.shape[-2])), x)

    def factorise(self, x):
        x = x if x.ndim > 1 else x[:, None]
        n = x.shape[-2]
        if not n:
            return x
        root = np.sin(self.like((*self.pick([(), x.shape[:-2]]), n, n)))
        a = linalg.matmul(root, root.mT) + n * np.eye(n)
        forms = [
            lambda: linalg.matmul(linalg.cholesky(a), x),
            lambda: linalg.solve(a[..., ::-1, :], x),
            lambda: linalg.solve_triangular(self.pick([a, a.mT]), x, self.pick([False, True])),
            lambda: linalg.log_abs_det(a[..., ::-1, :]),
        ]
        return self.pick(forms)()

    def scan(self, x):
        weight, start = self.partner(x[0] if x.shape[0] else x.sum(0)), self.like(x.shape[1:])
        damping, share = 0.5 * np.sin(weight), 0.3 / (1 + start.size)

        def step(carries, elements):
            state, total = carries
            state = np.tanh(state * damping + np.sin(elements[0])) + share * np.cos(state).sum()
            return [state, total + state.sum()], [state * total]

        last, outputs = scan(step, [start, self.like(())], [x], self.pick([False, True]))
        return self.pick([*last, *outputs, *outputs])

    def grow(self, name):
        x = self.pick(self.nodes[-2:])
        if not x.ndim and name not in ("unary", "binary", "choose", "broadcast"):
            x = self.outer(x)
        result = getattr(self, name)(x)
        if result.size <= LARGEST and result.ndim <= 4:
            self.nodes.append(result)


STEPS = """unary binary binary choose cases outer broadcast reshape transpose window concatenate
take scatter_add reduce running_sum matmul factorise scan""".split()  # noqa: SIM905


def check(seed, steps, processor=None):
    graph = Graph(seed)
    first = graph.rng.normal(size=graph.shape(graph.pick([1, 1, 2, 2, 3])))
    graph.nodes.append(graph.leaf(first, known=False))
    for name in steps:
        graph.grow(name)
    total = sum(softplus(node).sum() for node in graph.nodes[-2:])
    slopes = gradient(total, [leaf for leaf in graph.values if leaf.dtype is float])
    outputs = [total, graph.nodes[-1], graph.nodes[-1] > 0.123, *slopes]
    assert_agrees(graph.values, outputs, processor, tolerance=1e-9)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.integers(0, 2**32),
    st.lists(st.sampled_from(STEPS), min_size=2, max_size=5),
    st.sampled_from([None, None, None, Processor("generic")]),
)
def test_generated_graphs_agree_with_numpy(seed, steps, processor):
    check(seed, steps, processor)
