//! Numbers the distinct combinations of some columns' values, without looking at any text.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashMap;
use spanlake_model::batch::Texts;

pub struct Combinations {
    /// The number of each row's combination.
    pub of_row: Vec<u64>,
    /// A row that has each combination.
    pub examples: Vec<usize>,
}

impl Combinations {
    /// `columns` hold coded text, booleans or doubles. Equal texts under two dictionary codes count as different.
    pub fn new<'a>(rows: usize, columns: impl IntoIterator<Item = &'a ArrayRef>) -> Self {
        // Each row gets one number in a mixed radix, a digit per column.
        let (mut numbers, mut bound) = (vec![0; rows], 1u64);
        for column in columns.into_iter().filter(|column| column.null_count() < rows) {
            let Some((digits, radix)) = digits(column) else { continue };
            if bound.checked_mul(radix).is_none() {
                bound = renumber(&mut numbers).len() as u64;
            }
            bound *= radix;
            numbers.iter_mut().zip(digits).for_each(|(number, digit)| *number = *number * radix + u64::from(digit));
        }
        Self { examples: renumber(&mut numbers), of_row: numbers }
    }
}

/// A digit for each row, and a bound on them. `None` for a column that is plainly the same in every row.
fn digits(array: &dyn Array) -> Option<(Vec<u32>, u64)> {
    match array.data_type() {
        DataType::Boolean => Some((array.as_boolean().values().iter().map(u32::from).collect(), 2)),
        DataType::Float64 => {
            let doubles = array.as_primitive::<Float64Type>().iter();
            let mut digits: Vec<_> = doubles.map(|double| double.map_or(u64::MAX, f64::to_bits)).collect();
            let radix = renumber(&mut digits).len() as u64;
            Some((digits.into_iter().map(|digit| digit as u32).collect(), radix))
        }
        _ => {
            let Texts { codes, values } = Texts::new(array);
            if values.len() == 1 && codes.null_count() == 0 {
                return None;
            }
            let mut digits: Vec<_> = codes.values().iter().map(|code| *code as u32).collect();
            if let Some(nulls) = codes.nulls() {
                (!nulls.inner()).set_indices().for_each(|row| digits[row] = values.len() as u32);
            }
            Some((digits, values.len() as u64 + 1))
        }
    }
}

/// Replaces the numbers by 0, 1, 2… in order of appearance, and returns where each first appears.
fn renumber(numbers: &mut [u64]) -> Vec<usize> {
    let (mut known, mut firsts) = (HashMap::default(), Vec::new());
    for (row, number) in numbers.iter_mut().enumerate() {
        *number = *known.entry(*number).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as u64 - 1
        });
    }
    firsts
}
