//! Describes query parameters in the OpenAPI file. Handlers take them one by one, so there is no type to derive from.

use utoipa::PartialSchema;
use utoipa::openapi::path::{Parameter, ParameterBuilder, ParameterIn};

/// Declares a group of parameters, each with its description.
macro_rules! documented {
    ($group:ident { $($name:ident: $description:literal),* $(,)? }) => {
        pub(super) struct $group;

        impl utoipa::IntoParams for $group {
            fn into_params(
                _: impl Fn() -> Option<utoipa::openapi::path::ParameterIn>,
            ) -> Vec<utoipa::openapi::path::Parameter> {
                vec![$($crate::api::documented::query_parameter(stringify!($name), $description)),*]
            }
        }
    };
}
pub(super) use documented;

pub(super) fn query_parameter(name: &str, description: &str) -> Parameter {
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .description(Some(description))
        .schema(Some(String::schema()))
        .build()
}
