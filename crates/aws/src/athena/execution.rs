//! The life of an Athena query: start, poll, stop and page.

use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_sdk_athena::config::{self, retry::RetryConfig};
use aws_sdk_athena::types::{QueryExecution, QueryExecutionContext, QueryExecutionState as State};
use spanlake_lake::TenantName;
use spanlake_query::{Error, Result};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::answer::Cells;
use super::turns::{Turn, Turns};
use super::{AthenaOptions, failed};
use crate::Account;
use crate::call::Operation;

const START: Operation = Operation::new("athena:StartQueryExecution");
const POLL: Operation = Operation::new("athena:GetQueryExecution");
const STOP: Operation = Operation::new("athena:StopQueryExecution");
const RESULTS: Operation =
    Operation::new("athena:GetQueryResults").needing("athena:GetQueryResults (and s3:GetObject on the results)");

/// Throttling is Athena's normal answer to a busy account, so calls are retried for longer than usual.
const CALL_ATTEMPTS: u32 = 6;
const LONGEST_BACKOFF: Duration = Duration::from_secs(3);
/// How often a query is submitted, if Athena says that its failure is worth a retry.
const SUBMISSIONS: u32 = 3;
/// Such a failure often comes of overload, which a retry at once would add to.
const RESUBMISSION_PAUSE: Duration = Duration::from_secs(1);
/// Well within the default grace, after which the files of a plan may be deleted.
const LONGEST_QUERY: Duration = Duration::from_secs(5 * 60);
/// A whole account may poll 100 times a second.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
const PAGE_ROWS: i32 = 1_000;
/// Pages come one after another, so more than this would take minutes.
const MAX_RESULT_ROWS: usize = 250_000;

#[derive(Clone)]
pub(super) struct Workgroup {
    client: aws_sdk_athena::Client,
    pub(super) options: Arc<AthenaOptions>,
    turns: Arc<Turns>,
}

/// How a query ended, if not in a lasting failure.
enum End {
    Succeeded { id: String },
    Retryable { cause: String },
}

impl Workgroup {
    pub(super) fn new(Account(account): &Account, options: AthenaOptions) -> Self {
        let retries = account.retry_config().cloned().unwrap_or_else(RetryConfig::standard);
        let retries = retries.with_max_attempts(CALL_ATTEMPTS).with_max_backoff(LONGEST_BACKOFF);
        let client = aws_sdk_athena::Client::from_conf(config::Builder::from(account).retry_config(retries).build());
        Self { client, turns: Arc::new(Turns::new(options.concurrency)), options: Arc::new(options) }
    }

    /// The rows of `sql`. Dropping the future stops the query.
    pub(super) async fn query(&self, tenant: &TenantName, sql: String) -> Result<Vec<Cells>> {
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.drop_guard_ref();
        let mut submissions = 0;
        loop {
            let turn = self.turns.wait(tenant).await;
            // A task of its own outlives the caller, and so can stop even a query that was still being started.
            let execution = tokio::spawn(self.clone().execute(tenant.clone(), sql.clone(), abandoned.clone(), turn));
            submissions += 1;
            match execution.await.map_err(failed)?? {
                End::Succeeded { id } => return self.results(&id).await,
                End::Retryable { .. } if submissions < SUBMISSIONS => sleep(RESUBMISSION_PAUSE * submissions).await,
                End::Retryable { cause } => return Err(unavailable(cause)),
            }
        }
    }

    async fn execute(self, tenant: TenantName, sql: String, abandoned: CancellationToken, _turn: Turn) -> Result<End> {
        let AthenaOptions { database, workgroup, .. } = &*self.options;
        // The SDK gives the request a token that its own retries share, so they start no second query.
        let request = (self.client.start_query_execution().work_group(workgroup).query_string(sql))
            .query_execution_context(QueryExecutionContext::builder().database(database).build());
        let id =
            START.call(self.name(), request.send()).await.map_err(unavailable)?.query_execution_id.unwrap_or_default();

        let error = match abandoned.run_until_cancelled(timeout(LONGEST_QUERY, self.wait(&id))).await {
            Some(Ok(Ok(execution))) => return conclude(&tenant, id, &execution),
            Some(Ok(Err(error))) => error,
            Some(Err(_)) => failed(format!("query {id} took more than {} seconds", LONGEST_QUERY.as_secs())),
            None => failed("the caller has left"),
        };
        metrics::counter!("spanlake_athena_queries_total", "state" => "STOPPED").increment(1);
        match STOP.call(self.name(), self.client.stop_query_execution().query_execution_id(&id).send()).await {
            Ok(_) => tracing::info!(%tenant, query = id, reason = %error, "stopped an athena query"),
            Err(error) => tracing::warn!(%tenant, query = id, %error, "cannot stop an athena query"),
        }
        Err(error)
    }

    /// Polls until the query has ended, at pauses of about a tenth of its time so far.
    async fn wait(&self, id: &str) -> Result<QueryExecution> {
        let started = Instant::now();
        let has_ended = |execution: &QueryExecution| {
            let state = execution.status().and_then(|status| status.state());
            matches!(state, Some(State::Succeeded | State::Failed | State::Cancelled))
        };
        loop {
            sleep((started.elapsed() / 10).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
            let request = self.client.get_query_execution().query_execution_id(id).send();
            let reply = POLL.call(self.name(), request).await.map_err(unavailable)?;
            if let Some(execution) = reply.query_execution.filter(has_ended) {
                return Ok(execution);
            }
        }
    }

    async fn results(&self, id: &str) -> Result<Vec<Cells>> {
        let request = self.client.get_query_results().query_execution_id(id).max_results(PAGE_ROWS);
        let (mut rows, mut token) = (Vec::new(), None);
        loop {
            let page =
                RESULTS.call(self.name(), request.clone().set_next_token(token).send()).await.map_err(unavailable)?;
            let page_rows = page.result_set.and_then(|set| set.rows).unwrap_or_default();
            rows.extend(page_rows.into_iter().map(|row| row.data.unwrap_or_default()));
            token = page.next_token;
            if token.is_none() {
                let without_header = rows.into_iter().skip(1);
                return Ok(without_header
                    .map(|row| row.into_iter().map(|cell| cell.var_char_value).collect())
                    .collect());
            }
            if rows.len() > MAX_RESULT_ROWS {
                return Err(Error::TooLarge(format!(
                    "the query has more than {MAX_RESULT_ROWS} groups and steps: take a longer step or name a service"
                )));
            }
        }
    }

    fn name(&self) -> String {
        format!("the workgroup {}", self.options.workgroup)
    }
}

/// Accounts for a query that has ended. Athena bills the scan of a cancelled one too.
fn conclude(tenant: &TenantName, id: String, execution: &QueryExecution) -> Result<End> {
    let (status, statistics) = (execution.status(), execution.statistics());
    let state = status.and_then(|status| status.state()).unwrap_or(&State::Failed);
    let scanned_bytes = statistics.and_then(|all| all.data_scanned_in_bytes()).unwrap_or_default() as u64;
    let duration_ms = statistics.and_then(|all| all.total_execution_time_in_millis());
    metrics::counter!("spanlake_athena_queries_total", "state" => state.to_string()).increment(1);
    metrics::counter!("spanlake_athena_scanned_bytes_total", "tenant" => tenant.to_string()).increment(scanned_bytes);
    let reason = status.and_then(|status| status.state_change_reason());
    tracing::info!(%tenant, query = id, %state, scanned_bytes, duration_ms, reason, "athena query ended");

    let cause = format!("query {id} ended as {state}: {}", reason.unwrap_or("no reason given"));
    let is_retryable = status.and_then(|status| status.athena_error()).is_some_and(|error| error.retryable());
    match state {
        State::Succeeded => Ok(End::Succeeded { id }),
        State::Cancelled if cause.contains("scanned limit") => Err(Error::TooLarge(
            "the query scans more than the Athena workgroup allows: shorten the range or name a service".to_owned(),
        )),
        _ if is_retryable => Ok(End::Retryable { cause }),
        _ => Err(failed(cause)),
    }
}

fn unavailable(cause: impl ToString) -> Error {
    spanlake_lake::Error::Unavailable { service: "athena engine", cause: cause.to_string() }.into()
}
