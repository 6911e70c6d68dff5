//! A trace's spans as a forest: how they are related, and their numbers as nested sets.

use foldhash::HashSet;
use itertools::Itertools;
use spanlake_model::SpanId;

use super::operation::Relation;
use crate::lineage::{Claim, lineage};
use crate::search::Span;

/// Spans are known by their places in the trace.
pub(super) struct Tree {
    pub(super) nodes: Vec<Node>,
}

#[derive(Clone, Default)]
pub(super) struct Node {
    pub(super) parent: Option<usize>,
    pub(super) children: Vec<usize>,
    /// When a depth-first walk enters and leaves it, counting from 1. Its descendants' numbers lie between the two.
    pub(super) left: i64,
    pub(super) right: i64,
}

impl Tree {
    pub(super) fn new<'a>(spans: &[Span<'a>]) -> Self {
        let claim = |span: &Span<'a>| Claim {
            id: SpanId(span.id),
            parent_id: span.parent.map(SpanId),
            kind: span.kind,
            service: span.service,
        };
        let (parents, _) = lineage(&spans.iter().map(claim).collect_vec());
        let mut nodes = vec![Node::default(); spans.len()];
        for (child, parent) in parents.iter().enumerate() {
            if let Some(parent) = *parent {
                nodes[child].parent = Some(parent);
                nodes[parent].children.push(child);
            }
        }

        // Roots come before orphans. Each span is popped twice: to enter it, and to leave it.
        let tops = parents.iter().positions(Option::is_none).sorted_by_key(|top| spans[*top].parent.is_some());
        let (mut stack, mut clock) = (tops.rev().collect_vec(), 0);
        while let Some(span) = stack.pop() {
            let node = &mut nodes[span];
            clock += 1;
            if node.left > 0 {
                node.right = clock;
            } else {
                node.left = clock;
                stack.push(span);
                stack.extend(node.children.iter().rev());
            }
        }
        Self { nodes }
    }

    /// Those of `spans` that are a child, a parent, … of one of `others`, which are in order.
    ///
    /// The time that it takes does not grow with the rest of the trace: after `by`, it runs once for each group.
    pub(super) fn related(&self, spans: &[usize], relation: Relation, others: &[usize]) -> Vec<usize> {
        let keep = |is_related: &dyn Fn(usize, &Node) -> bool| {
            spans.iter().copied().filter(|span| is_related(*span, &self.nodes[*span])).collect()
        };
        let is_other = |span: usize| others.binary_search(&span).is_ok();
        let other_nodes = others.iter().map(|other| &self.nodes[*other]);
        let parents = other_nodes.clone().filter_map(|other| other.parent);
        match relation {
            Relation::Child => keep(&|_, node| node.parent.is_some_and(is_other)),
            Relation::Parent => {
                let parents: HashSet<_> = parents.collect();
                keep(&|span, _| parents.contains(&span))
            }
            Relation::Sibling => {
                let others_under = parents.counts();
                let others_beside = |node: &Node| node.parent.and_then(|parent| others_under.get(&parent).copied());
                keep(&|span, node| others_beside(node).is_some_and(|count| count > usize::from(is_other(span))))
            }
            Relation::Descendant => {
                let entered = other_nodes.clone().map(|other| other.left).sorted_unstable().collect_vec();
                let ended = other_nodes.map(|other| other.right).sorted_unstable().collect_vec();
                keep(&|_, node| count_below(&entered, node.left) > count_below(&ended, node.left))
            }
            Relation::Ancestor => {
                let entered = other_nodes.map(|other| other.left).sorted_unstable().collect_vec();
                keep(&|_, node| count_below(&entered, node.right) > count_below(&entered, node.left + 1))
            }
        }
    }
}

fn count_below(sorted: &[i64], bound: i64) -> usize {
    sorted.partition_point(|number| *number < bound)
}
