//! The components' dependencies: neighbours, reach, cycles and order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

/// A component's position in the rules file.
pub type ComponentId = usize;

/// How a downstream component is tied to an upstream one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tie {
    Needs,
    /// The upstream pipeline builds it, which implies `Needs`.
    BuiltBy,
    After,
}

impl Tie {
    fn counts_as(self, wanted: Self) -> bool {
        self == wanted || (self, wanted) == (Self::BuiltBy, Self::Needs)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Towards {
    Upstream,
    Downstream,
}

#[derive(Debug)]
pub struct Graph {
    /// Edges point downstream.
    edges: DiGraph<(), Tie>,
    order: Vec<ComponentId>,
}

impl Graph {
    /// From `(upstream, downstream, tie)`. The error is a cycle, each member waiting for the next.
    pub fn new(
        size: usize,
        ties: impl IntoIterator<Item = (ComponentId, ComponentId, Tie)>,
    ) -> Result<Self, Vec<ComponentId>> {
        let mut edges = DiGraph::with_capacity(size, size);
        for _ in 0..size {
            edges.add_node(());
        }
        let mut unmet = vec![0_usize; size];
        for (upstream, downstream, tie) in ties {
            edges.add_edge(NodeIndex::new(upstream), NodeIndex::new(downstream), tie);
            unmet[downstream] += 1;
        }
        let mut ready: BinaryHeap<_> =
            (0..size).filter(|&id| unmet[id] == 0).map(Reverse).collect();
        let mut order = Vec::with_capacity(size);
        while let Some(Reverse(id)) = ready.pop() {
            order.push(id);
            for next in edges.neighbors(NodeIndex::new(id)).map(NodeIndex::index) {
                unmet[next] -= 1;
                if unmet[next] == 0 {
                    ready.push(Reverse(next));
                }
            }
        }
        match unmet.iter().position(|&count| count > 0) {
            None => Ok(Self { edges, order }),
            Some(stuck) => Err(cycle_above(&edges, &unmet, stuck)),
        }
    }

    /// Upstream first, and otherwise in the file's order.
    pub fn order(&self) -> &[ComponentId] {
        &self.order
    }

    /// In no particular order, and possibly more than once.
    pub fn neighbours(
        &self,
        id: ComponentId,
        tie: Tie,
        towards: Towards,
    ) -> impl Iterator<Item = ComponentId> {
        let direction = match towards {
            Towards::Upstream => Incoming,
            Towards::Downstream => Outgoing,
        };
        let edges = self.edges.edges_directed(NodeIndex::new(id), direction);
        edges.filter(move |edge| edge.weight().counts_as(tie)).map(move |edge| match towards {
            Towards::Upstream => edge.source().index(),
            Towards::Downstream => edge.target().index(),
        })
    }

    /// For each component, whether it is one of `starts` or any number of ties away from one.
    pub fn reach(
        &self,
        starts: impl IntoIterator<Item = ComponentId>,
        tie: Tie,
        towards: Towards,
    ) -> Vec<bool> {
        let mut reached = vec![false; self.order.len()];
        let mut pending = VecDeque::from_iter(starts);
        while let Some(id) = pending.pop_front() {
            if !std::mem::replace(&mut reached[id], true) {
                pending.extend(self.neighbours(id, tie, towards).filter(|&next| !reached[next]));
            }
        }
        reached
    }
}

/// Every component that never became ready waits for another such, so walking up must loop.
fn cycle_above(edges: &DiGraph<(), Tie>, unmet: &[usize], start: ComponentId) -> Vec<ComponentId> {
    let (mut walk, mut position, mut at) = (Vec::new(), vec![None; unmet.len()], Some(start));
    while let Some(id) = at {
        if let Some(first) = position[id] {
            return walk.split_off(first);
        }
        position[id] = Some(walk.len());
        walk.push(id);
        at = edges
            .neighbors_directed(NodeIndex::new(id), Incoming)
            .map(NodeIndex::index)
            .find(|&up| unmet[up] > 0);
    }
    walk
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reach_order_and_cycles_agree_with_a_naive_closure() {
        let (mut cyclic, mut acyclic) = (0, 0);
        for seed in 0..400 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let size = dice.usize(2..10);
            let ties: Vec<_> = (0..dice.usize(..size))
                .map(|_| (dice.usize(..size), dice.usize(..size), Tie::Needs))
                .collect();
            let mut leads = vec![vec![false; size]; size];
            for _ in 0..size {
                for &(up, down, _) in &ties {
                    leads[up][down] = true;
                    leads.iter_mut().for_each(|row| row[down] |= row[up]);
                }
            }
            match Graph::new(size, ties.clone()) {
                Err(cycle) => {
                    cyclic += 1;
                    for (index, &member) in cycle.iter().enumerate() {
                        assert!(
                            ties.contains(&(cycle[(index + 1) % cycle.len()], member, Tie::Needs)),
                            "seed {seed}"
                        );
                    }
                }
                Ok(graph) => {
                    acyclic += 1;
                    for (place, &id) in graph.order().iter().enumerate() {
                        assert!(
                            graph.order()[..=place].iter().all(|&earlier| !leads[id][earlier]),
                            "seed {seed}"
                        );
                        let expected: Vec<bool> =
                            (0..size).map(|other| other == id || leads[id][other]).collect();
                        assert_eq!(
                            graph.reach([id], Tie::Needs, Towards::Downstream),
                            expected,
                            "seed {seed}"
                        );
                    }
                }
            }
        }
        assert!(cyclic > 50 && acyclic > 50);
    }
}
