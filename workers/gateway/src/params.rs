//! Query parameters, taken one by one, so that every error names its parameter and what is left over is unknown.

use std::convert::Infallible;
use std::fmt::Display;
use std::str::FromStr;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use spanlake_model::Nanos;
use spanlake_model::time::nanos;
use spanlake_query::TraceQl;
use strum::VariantNames;

use crate::error::{ApiError, Result};

/// The one variable part of a route. Unlike [`Path`], it is refused in the shape of its API's other errors.
pub(crate) struct InPath(pub(crate) String);

impl<S: Send + Sync> FromRequestParts<S> for InPath {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(text)) => Ok(Self(text)),
            Err(rejection) => Err(ApiError::new(rejection.status(), rejection.body_text())),
        }
    }
}

pub(crate) struct Params(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()))
    }
}

impl Params {
    /// Every value of a parameter that may repeat.
    pub(crate) fn all(&mut self, name: &str) -> Vec<String> {
        self.0.extract_if(.., |(key, _)| key == name).map(|(_, value)| value).collect()
    }

    pub(crate) fn text(&mut self, name: &str) -> Result<Option<String>> {
        let mut values = self.all(name);
        if values.len() > 1 { Err(ApiError::parameter(name, "is given more than once")) } else { Ok(values.pop()) }
    }

    pub(crate) fn with<T, E: Display>(
        &mut self,
        name: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        self.text(name)?.map(|text| parse(&text).map_err(|problem| ApiError::parameter(name, problem))).transpose()
    }

    pub(crate) fn parsed<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.with(name, str::parse)
    }

    /// One of an enum's variants.
    pub(crate) fn choice<T: FromStr + VariantNames>(&mut self, name: &str) -> Result<Option<T>> {
        self.with(name, variant)
    }

    pub(crate) fn one_of(&mut self, name: &str, choices: &[&'static str]) -> Result<Option<&'static str>> {
        self.with(name, |text| {
            choices.iter().copied().find(|choice| *choice == text).ok_or_else(|| not_one_of(text, choices))
        })
    }

    pub(crate) fn duration(&mut self, name: &str) -> Result<Option<Nanos>> {
        self.with(name, duration)
    }

    pub(crate) fn instant(&mut self, name: &str, now: Nanos) -> Result<Option<Nanos>> {
        self.with(name, |text| instant(text, now))
    }

    /// `q`, unless it is blank.
    pub(crate) fn traceql(&mut self) -> Result<Option<TraceQl>> {
        let text = self.text("q")?.filter(|text| !text.trim().is_empty());
        text.map(|text| text.parse().map_err(|problem| ApiError::parameter("q", problem))).transpose()
    }

    /// A count from 1 to `max`.
    pub(crate) fn count(&mut self, name: &str, default: usize, max: usize) -> Result<usize> {
        let parse = |text: &str| {
            text.parse()
                .ok()
                .filter(|count| (1..=max).contains(count))
                .ok_or_else(|| format!("{text:?} is not a number from 1 to {max}"))
        };
        Ok(self.with(name, parse)?.unwrap_or(default))
    }

    /// Has `take` read all the parameters that begin with `prefix`, as if they did not.
    pub(crate) fn prefixed<T>(&mut self, prefix: &str, take: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let own = self.0.extract_if(.., |(key, _)| key.starts_with(prefix));
        let mut own = Self(own.map(|(key, value)| (key[prefix.len()..].to_owned(), value)).collect());
        let taken = take(&mut own).and_then(|taken| own.finish().map(|()| taken));
        taken.map_err(|error| ApiError::new(error.status, format!("{prefix}{}", error.message)))
    }

    /// Forms send the fields that were left blank too.
    pub(crate) fn without_blanks(mut self) -> Self {
        self.0.retain(|(_, value)| !value.is_empty());
        self
    }

    pub(crate) fn renamed(self, rename: impl Fn(&str) -> String) -> Self {
        Self(self.0.into_iter().map(|(name, value)| (rename(&name), value)).collect())
    }

    pub(crate) fn required<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<T> {
        self.parsed(name)?.ok_or_else(|| ApiError::missing(name))
    }

    /// Refuses any parameter that has not been taken.
    pub(crate) fn finish(self) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(ApiError::parameter(name, "is an unknown parameter")))
    }
}

pub(crate) fn variant<T: FromStr + VariantNames>(text: &str) -> Result<T, String> {
    text.parse().map_err(|_| not_one_of(text, T::VARIANTS))
}

fn not_one_of(text: &str, choices: &[&str]) -> String {
    format!("{text:?} is not one of {}", choices.join(", "))
}

pub(crate) fn duration(text: &str) -> Result<Nanos, String> {
    humantime::parse_duration(text).map(nanos).map_err(|_| format!("{text:?} is not a duration such as 250ms or 1.5s"))
}

/// RFC 3339, Unix seconds, `now` or `now-15m`.
pub(crate) fn instant(text: &str, now: Nanos) -> Result<Nanos, String> {
    // An unescaped plus sign arrives as a space.
    let signed = text.replace(' ', "+");
    let parsed = if signed == "now" {
        Some(now)
    } else if let Some(offset) = signed.strip_prefix("now-") {
        duration(offset).ok().map(|offset| now - offset)
    } else if let Some(offset) = signed.strip_prefix("now+") {
        duration(offset).ok().map(|offset| now.saturating_add(offset))
    } else if text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        // More digits are milliseconds or finer, which would pass for a time centuries ahead.
        let digits = text.find('.').unwrap_or(text.len());
        duration(&format!("{text}s")).ok().filter(|_| digits <= 10)
    } else {
        signed.parse::<jiff::Timestamp>().ok().map(|time| time.as_nanosecond().clamp(0, Nanos::MAX.into()) as Nanos)
    };
    let instant = parsed.ok_or_else(|| format!("{text:?} is not RFC 3339, Unix seconds or a time such as now-15m"))?;
    Ok(instant.max(0))
}
