//! The single values that a search compares.

use std::borrow::Cow;

use crate::otlp::{AnyValue, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Scalar<'a> {
    Text(Cow<'a, str>),
    Int(i64),
    Double(f64),
    Bool(bool),
}

impl<'a> Scalar<'a> {
    /// What a search sees of `value`: itself or, for an array, its elements. It sees nothing of maps,
    /// bytes, NaN and the infinities.
    pub fn elements(value: &'a AnyValue) -> impl Iterator<Item = Self> + Clone {
        let elements = match &value.value {
            Some(Value::ArrayValue(array)) => array.values.as_slice(),
            _ => std::slice::from_ref(value),
        };
        elements.iter().filter_map(|element| match element.value.as_ref()? {
            Value::StringValue(text) => Some(Self::from(text.as_str())),
            Value::IntValue(int) => Some(Self::Int(*int)),
            Value::DoubleValue(double) if double.is_finite() => Some(Self::Double(*double)),
            Value::BoolValue(flag) => Some(Self::Bool(*flag)),
            _ => None,
        })
    }

    pub fn into_owned(self) -> Scalar<'static> {
        match self {
            Self::Text(text) => text.into_owned().into(),
            Self::Int(int) => Scalar::Int(int),
            Self::Double(double) => Scalar::Double(double),
            Self::Bool(flag) => Scalar::Bool(flag),
        }
    }

    /// Every value that `text` could stand for: `7` is a string and a number.
    pub fn readings(text: &str) -> impl Iterator<Item = Scalar<'static>> + use<> {
        let double = || text.parse().ok().filter(|double: &f64| double.is_finite()).map(Scalar::Double);
        let number = text.parse().ok().map(Scalar::Int).or_else(double);
        [Some(text.to_owned().into()), number, text.parse().ok().map(Scalar::Bool)].into_iter().flatten()
    }
}

impl<'a> From<&'a str> for Scalar<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Scalar<'_> {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Scalar<'_> {
    fn from(int: i64) -> Self {
        Self::Int(int)
    }
}
