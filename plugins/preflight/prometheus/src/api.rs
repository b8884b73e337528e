//! The Prometheus HTTP API.

use std::collections::BTreeMap;

use haulout_sdk::{Context, Result, bail, ensure, http, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub type Labels = BTreeMap<String, String>;

/// The labels of the series that an instant query returns.
pub fn query(endpoint: &str, query: &str) -> Result<Vec<Labels>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Data {
        result_type: String,
        result: Box<RawValue>,
    }

    #[derive(Deserialize)]
    struct Series {
        metric: Labels,
    }

    let request = http::get(endpoint, "/api/v1/query").query("query", query);
    let (Data { result_type, result }, warnings) = call(&request)?;
    ensure!(
        result_type == "vector" || result_type == "matrix",
        "the query returns a {result_type}, not series: filter a vector instead, as in `up == 0`"
    );
    let series: Vec<Series> = serde_json::from_str(result.get()).context("unexpected result")?;
    // A warning can mean that a store did not answer, and then an empty result proves nothing.
    if series.is_empty() {
        refuse(&warnings)?;
    }
    Ok(series.into_iter().map(|series| series.metric).collect())
}

/// The labels of the alerts that are firing, as opposed to pending.
pub fn firing_alerts(endpoint: &str) -> Result<Vec<Labels>> {
    #[derive(Deserialize)]
    struct Data {
        alerts: Vec<Alert>,
    }

    #[derive(Deserialize)]
    struct Alert {
        labels: Labels,
        state: String,
    }

    let (Data { alerts }, warnings) = call(&http::get(endpoint, "/api/v1/alerts"))?;
    refuse(&warnings)?;
    Ok(alerts.into_iter().filter(|alert| alert.state == "firing").map(|a| a.labels).collect())
}

fn refuse(warnings: &[String]) -> Result<()> {
    let Some(warning) = warnings.first() else { return Ok(()) };
    bail!("the answer may be incomplete, because Prometheus warns: {}", text::clip(warning))
}

/// Returns the reply's data and warnings.
fn call<T: DeserializeOwned>(request: &http::Request) -> Result<(T, Vec<String>)> {
    #[derive(Deserialize)]
    struct Envelope<T> {
        status: String,
        data: Option<T>,
        error: Option<String>,
        #[serde(default)]
        warnings: Vec<String>,
    }

    let response = request.send()?;
    match response.json() {
        Ok(Envelope { status, data: Some(data), warnings, .. })
            if response.status == 200 && status == "success" =>
        {
            Ok((data, warnings))
        }
        Ok(Envelope { error: Some(error), .. }) => {
            bail!("Prometheus refused the request: {}", text::clip(&error))
        }
        _ => bail!(
            "endpoint `{}` answered {}, and not as Prometheus does; check its URL and token: {}",
            request.endpoint,
            response.status,
            response.excerpt()
        ),
    }
}
