//! The components' dependencies: neighbours, reach, cycles and order.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use petgraph::Direction::{self, Incoming, Outgoing};
use petgraph::algo::{astar, toposort};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeFiltered, EdgeRef, IntoNeighborsDirected, Reversed};

/// A component's position in the rules file.
pub type ComponentId = usize;

/// How a downstream component depends on an upstream one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EdgeKind {
    Needs,
    /// The upstream pipeline builds it in the same run.
    BuiltBy,
    After,
    Uses,
}

impl EdgeKind {
    /// The downstream run waits for the upstream one to pass.
    pub const WAITS_FOR_PASS: &[Self] = &[Self::Needs, Self::BuiltBy];
    /// A change to the upstream component reaches the downstream one.
    pub const CARRIES_CHANGES: &[Self] = &[Self::Needs, Self::BuiltBy, Self::Uses];
}

#[derive(Clone, Copy, Debug)]
pub enum Towards {
    Upstream,
    Downstream,
}

impl Towards {
    fn direction(self) -> Direction {
        match self {
            Self::Upstream => Incoming,
            Self::Downstream => Outgoing,
        }
    }
}

/// Edges point downstream.
type Edges = DiGraph<(), EdgeKind>;

#[derive(Debug)]
pub struct Graph {
    edges: Edges,
    order: Vec<ComponentId>,
}

impl Graph {
    /// From `(upstream, downstream, kind)`. The error is a cycle, each member waiting for the next.
    /// Nothing waits for what it only uses, so those edges may form cycles.
    pub fn new(
        size: usize,
        listed: impl IntoIterator<Item = (ComponentId, ComponentId, EdgeKind)>,
    ) -> Result<Self, Vec<ComponentId>> {
        let mut edges = Edges::with_capacity(size, size);
        for _ in 0..size {
            edges.add_node(());
        }
        for (upstream, downstream, kind) in listed {
            edges.add_edge(NodeIndex::new(upstream), NodeIndex::new(downstream), kind);
        }
        Ok(Self { order: order(&edges)?, edges })
    }

    /// Each component after those that it waits for, and otherwise in the file's order.
    pub fn order(&self) -> &[ComponentId] {
        &self.order
    }

    /// Its components and edges together, which is what a search of it may cost.
    pub fn size(&self) -> usize {
        self.edges.node_count() + self.edges.edge_count()
    }

    /// In no particular order, and possibly more than once.
    pub fn neighbours(
        &self,
        id: ComponentId,
        kinds: &[EdgeKind],
        towards: Towards,
    ) -> impl Iterator<Item = ComponentId> {
        let edges = self.edges.edges_directed(NodeIndex::new(id), towards.direction());
        edges.filter(|edge| kinds.contains(edge.weight())).map(move |edge| match towards {
            Towards::Upstream => edge.source().index(),
            Towards::Downstream => edge.target().index(),
        })
    }

    /// For each component, whether it is one of `starts` or any number of edges away from one.
    pub fn reach(
        &self,
        starts: impl IntoIterator<Item = ComponentId>,
        kinds: &[EdgeKind],
        towards: Towards,
    ) -> Vec<bool> {
        let edges = EdgeFiltered::from_fn(&self.edges, |edge| kinds.contains(edge.weight()));
        let mut search = Dfs::empty(&self.edges);
        search.stack.extend(starts.into_iter().map(NodeIndex::new));
        let mut reached = vec![false; self.order.len()];
        while let Some(node) = match towards {
            Towards::Upstream => search.next(Reversed(&edges)),
            Towards::Downstream => search.next(&edges),
        } {
            reached[node.index()] = true;
        }
        reached
    }
}

/// The error is the shortest cycle through some component, starting at its first member in the file.
fn order(edges: &Edges) -> Result<Vec<ComponentId>, Vec<ComponentId>> {
    let waits = EdgeFiltered::from_fn(edges, |edge| *edge.weight() != EdgeKind::Uses);
    let neighbours = |node, direction| (&waits).neighbors_directed(node, direction);
    if let Err(cycle) = toposort(&waits, None) {
        let start = cycle.node_id();
        let last: HashSet<NodeIndex> = neighbours(start, Outgoing).collect();
        let path = astar(Reversed(&waits), start, |node| last.contains(&node), |_| 1, |_| 0);
        let mut members =
            Vec::from_iter(path.into_iter().flat_map(|(_, path)| path).map(NodeIndex::index));
        let first = (0..members.len()).min_by_key(|&at| members[at]);
        members.rotate_left(first.unwrap_or_default());
        return Err(members);
    }
    // `toposort` may return any valid order. Users see this one in plans, and in which runs start
    // first under `max-parallel`, so of the components that are ready the first in the file goes next.
    let mut unmet =
        Vec::from_iter(edges.node_indices().map(|node| neighbours(node, Incoming).count()));
    let mut ready: BinaryHeap<_> =
        edges.node_indices().filter(|node| unmet[node.index()] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(unmet.len());
    while let Some(Reverse(node)) = ready.pop() {
        order.push(node.index());
        for next in neighbours(node, Outgoing) {
            unmet[next.index()] -= 1;
            ready.extend((unmet[next.index()] == 0).then_some(Reverse(next)));
        }
    }
    Ok(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reach_order_and_cycles_agree_with_a_naive_closure() {
        let mut cyclic = 0;
        let mut acyclic = 0;
        for seed in 0..400 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let size = dice.usize(2..10);
            let edges: Vec<_> = (0..dice.usize(..size))
                .map(|_| (dice.usize(..size), dice.usize(..size), EdgeKind::Needs))
                .collect();
            let mut leads = vec![vec![false; size]; size];
            for _ in 0..size {
                for &(up, down, _) in &edges {
                    leads[up][down] = true;
                    leads.iter_mut().for_each(|row| row[down] |= row[up]);
                }
            }
            match Graph::new(size, edges.clone()) {
                Err(cycle) => {
                    cyclic += 1;
                    assert!(!cycle.is_empty(), "seed {seed}");
                    for (index, &member) in cycle.iter().enumerate() {
                        let awaited = cycle[(index + 1) % cycle.len()];
                        assert!(edges.contains(&(awaited, member, EdgeKind::Needs)), "seed {seed}");
                    }
                }
                Ok(graph) => {
                    acyclic += 1;
                    for (place, &id) in graph.order().iter().enumerate() {
                        assert!(
                            graph.order()[..=place].iter().all(|&earlier| !leads[id][earlier]),
                            "seed {seed}"
                        );
                        let reach = |towards| graph.reach([id], &[EdgeKind::Needs], towards);
                        let below = (0..size).map(|other| other == id || leads[id][other]);
                        let above = (0..size).map(|other| other == id || leads[other][id]);
                        assert_eq!(
                            reach(Towards::Downstream),
                            Vec::from_iter(below),
                            "seed {seed}"
                        );
                        assert_eq!(reach(Towards::Upstream), Vec::from_iter(above), "seed {seed}");
                    }
                }
            }
        }
        assert!(cyclic > 50 && acyclic > 50);
    }

    #[test]
    fn the_order_is_the_files_where_nothing_waits() {
        let edges = [(2, 0, EdgeKind::Needs), (3, 1, EdgeKind::Uses), (1, 3, EdgeKind::Uses)];
        assert_eq!(Graph::new(4, edges).unwrap().order(), [1, 2, 0, 3]);
    }
}
