//! The spans of one trace as a forest, whatever their parent ids claim. Nothing here recurses: a trace may be deep.

use std::ops::Range;

use foldhash::HashMap;
use spanlake_model::Nanos;

use super::outline::Outline;
use crate::lineage::{Claim, Flaw, lineage};

/// One request that runs a statement this often has an N+1 problem.
const REPEATS: usize = 5;

pub(super) struct Node<'a> {
    pub span: &'a Outline<'a>,
    pub parent: Option<usize>,
    pub depth: usize,
    /// The nearest server or consumer span at or above it, or else its top span.
    pub request: usize,
    pub flaw: Option<Flaw>,
    /// Where its descendants end.
    end: usize,
}

/// Nodes are in the order of a waterfall: each is followed by its descendants, and siblings go by start.
pub(super) struct Tree<'a> {
    pub nodes: Vec<Node<'a>>,
}

impl<'a> Tree<'a> {
    /// `spans` are those of one trace, ordered by start.
    pub(super) fn new(spans: &'a [Outline<'a>]) -> Self {
        let claim = |span: &Outline<'a>| Claim {
            id: span.id,
            parent_id: span.parent_id,
            kind: span.kind,
            service: span.service,
        };
        let (parents, flaws) = lineage(&spans.iter().map(claim).collect::<Vec<_>>());

        let (mut children, mut pending) = (vec![Vec::new(); spans.len()], Vec::new());
        for (index, parent) in parents.iter().enumerate().rev() {
            match parent {
                Some(parent) => children[*parent].push(index),
                None => pending.push((index, None)),
            }
        }
        // A true root comes before orphans, even those that started earlier.
        pending.sort_by_key(|(index, _)| spans[*index].parent_id.is_none());

        let mut nodes = Vec::<Node>::with_capacity(spans.len());
        while let Some((index, parent)) = pending.pop() {
            let (span, at) = (&spans[index], nodes.len());
            let above: Option<&Node> = parent.map(|parent: usize| &nodes[parent]);
            let request = above.filter(|_| !matches!(span.kind, "server" | "consumer")).map_or(at, |node| node.request);
            let depth = above.map_or(0, |node| node.depth + 1);
            nodes.push(Node { span, parent, depth, request, flaw: flaws[index], end: at + 1 });
            pending.extend(children[index].iter().map(|child| (*child, Some(at))));
        }
        for at in (0..nodes.len()).rev() {
            if let Some(parent) = nodes[at].parent {
                nodes[parent].end = nodes[parent].end.max(nodes[at].end);
            }
        }
        Self { nodes }
    }

    /// A node and its descendants.
    pub(super) fn subtree(&self, at: usize) -> Range<usize> {
        at..self.nodes[at].end
    }

    pub(super) fn tops(&self) -> impl Iterator<Item = usize> {
        self.siblings(0..self.nodes.len())
    }

    fn children(&self, at: usize) -> impl Iterator<Item = usize> {
        self.siblings(at + 1..self.nodes[at].end)
    }

    /// The children that a span waits for: all but the consumers of its messages.
    pub(super) fn awaited(&self, at: usize) -> impl Iterator<Item = usize> {
        self.children(at).filter(|child| self.nodes[*child].span.kind != "consumer")
    }

    fn siblings(&self, within: Range<usize>) -> impl Iterator<Item = usize> {
        let inside = move |at: &usize| *at < within.end;
        std::iter::successors(Some(within.start).filter(inside), move |at| Some(self.nodes[*at].end).filter(inside))
    }

    /// How long a span ran with none of its children running.
    pub(super) fn own_time(&self, at: usize) -> Nanos {
        let span = self.nodes[at].span;
        let (mut own, mut reached) = (0, span.start);
        for child in self.children(at).map(|child| self.nodes[child].span) {
            own += (child.start.min(span.end) - reached).max(0);
            reached = reached.max(child.end.min(span.end));
        }
        own + (span.end - reached)
    }

    /// Each set of nodes with which one request runs one statement many times.
    pub(super) fn repeats(&self) -> Vec<Vec<usize>> {
        let mut runs = HashMap::<_, Vec<_>>::default();
        for (at, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.span.statement.is_some()) {
            runs.entry((node.request, node.span.operation_key())).or_default().push(at);
        }
        let mut repeats: Vec<_> = runs.into_values().filter(|run| run.len() >= REPEATS).collect();
        repeats.sort_unstable_by_key(|run| (std::cmp::Reverse(run.len()), run[0]));
        repeats
    }
}
