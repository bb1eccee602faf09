//! Whole rows in packs: best-fit-decreasing on the histogram of their lengths.

use std::collections::BTreeMap;

use super::documents::Piece;
use crate::random::derive;
use crate::samplers::Permutation;

/// Some packs that hold pieces of the same lengths.
#[derive(Clone, Default)]
struct Recipe {
    packs: u64,
    /// Each length, and how many pieces of it a pack has.
    lengths: Vec<(usize, u64)>,
}

/// Fits `counts[length]` pieces of each length into packs of `capacity` tokens and at most `most` pieces.
fn fit(counts: &BTreeMap<usize, u64>, capacity: usize, most: u64) -> Vec<Recipe> {
    // By the room that is left. The last recipe for each room is the next to be filled.
    let mut open = BTreeMap::<usize, Vec<Recipe>>::new();
    let mut full = Vec::new();
    for (&length, &count) in counts.iter().rev() {
        let mut left = count;
        while left > 0 {
            let tightest = open.range_mut(length..).next().and_then(|(&room, recipes)| Some((room, recipes.pop()?)));
            let (room, mut recipe) = tightest.unwrap_or((capacity, Recipe { packs: u64::MAX, lengths: Vec::new() }));
            let places = most - recipe.lengths.iter().map(|(_, count)| count).sum::<u64>();
            let each = ((room / length) as u64).min(places).min(left);
            let packs = recipe.packs.min(left / each);
            if recipe.packs > packs && !recipe.lengths.is_empty() {
                open.entry(room).or_default().push(Recipe { packs: recipe.packs - packs, ..recipe.clone() });
            } else if open.get(&room).is_some_and(Vec::is_empty) {
                open.remove(&room);
            }
            recipe.lengths.push((length, each));
            recipe.packs = packs;
            left -= packs * each;
            if each == places { &mut full } else { open.entry(room - each as usize * length).or_default() }
                .push(recipe);
        }
    }
    full.extend(open.into_values().flatten());
    full
}

/// The pieces of one length. Each is its row, shifted up to make room for where in the row it starts.
type Pieces = Vec<u64>;
const START_BITS: u32 = 29;

#[derive(Default)]
pub(super) struct Recipes {
    pieces: BTreeMap<usize, Pieces>,
    recipes: Vec<Recipe>,
    /// For each recipe, its first pack, and for each of its lengths the first of the pieces that it takes.
    firsts: Vec<(u64, Vec<u64>)>,
}

impl Recipes {
    pub fn add(&mut self, Piece { row, start, length }: Piece) {
        self.pieces.entry(length).or_default().push(row << START_BITS | start as u64);
    }

    /// Plans the packs, and returns how many there are.
    pub fn plan(&mut self, capacity: usize, most: u64) -> u64 {
        let counts = self.pieces.iter().map(|(&length, pieces)| (length, pieces.len() as u64)).collect();
        self.recipes = fit(&counts, capacity, most);
        let mut taken = BTreeMap::<usize, u64>::new();
        let mut packs = 0;
        for recipe in &self.recipes {
            let take = |&(length, each): &(usize, u64)| {
                let next = taken.entry(length).or_default();
                std::mem::replace(next, *next + each * recipe.packs)
            };
            self.firsts.push((packs, recipe.lengths.iter().map(take).collect()));
            packs += recipe.packs;
        }
        packs
    }

    /// The pieces in the pack that has the most.
    pub fn most_pieces(&self) -> usize {
        let pieces = |recipe: &Recipe| recipe.lengths.iter().map(|&(_, count)| count as usize).sum();
        self.recipes.iter().map(pieces).max().unwrap_or(0)
    }

    /// Adds the pieces of a pack. With a key, it draws them among all that are as long.
    pub fn pieces(&self, pack: u64, key: Option<u64>, out: &mut Vec<Piece>) {
        let number = self.firsts.partition_point(|(first, _)| *first <= pack) - 1;
        let (first_pack, first_pieces) = &self.firsts[number];
        for (&(length, each), first) in self.recipes[number].lengths.iter().zip(first_pieces) {
            let pieces = &self.pieces[&length];
            let start = first + (pack - first_pack) * each;
            let order = key.map(|key| Permutation::new(pieces.len() as u64, derive(key, length as u64)));
            let drawn = (start..start + each).map(|at| pieces[order.map_or(at, |order| order.at(at)) as usize]);
            out.extend(drawn.map(|piece| Piece {
                row: piece >> START_BITS,
                start: (piece % (1 << START_BITS)) as usize,
                length,
            }));
        }
    }
}
