//! The agent's list of steps, and its questions to the user.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::action::arguments;

pub const UPDATE_PLAN: &str = "update_plan";
pub const REQUEST_USER_INPUT: &str = "request_user_input";

const MAX_STEPS: usize = 100;
const MAX_QUESTIONS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Checklist {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<String>,
    pub plan: Vec<ChecklistStep>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChecklistStep {
    pub step: String,
    pub status: StepStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    #[serde(alias = "inProgress")]
    InProgress,
    Completed,
}

impl Checklist {
    /// Reads a call's arguments. The error is for the model.
    pub fn parse(input: &str) -> Result<Self, String> {
        let list: Self = arguments(UPDATE_PLAN, input)?;
        if list.plan.len() > MAX_STEPS {
            return Err(format!("A plan may have {MAX_STEPS} steps at most."));
        }
        Ok(list)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<String>,
    pub question: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub options: Option<Vec<Choice>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Question {
    /// Reads a call's arguments. The error is for the model.
    pub fn parse_all(input: &str) -> Result<Vec<Self>, String> {
        #[derive(Deserialize)]
        struct Arguments {
            questions: Vec<Question>,
        }
        let Arguments { questions } = arguments(REQUEST_USER_INPUT, input)?;
        if !(1..=MAX_QUESTIONS).contains(&questions.len()) {
            return Err(format!("Ask from 1 to {MAX_QUESTIONS} questions."));
        }
        if questions.iter().map(|question| &question.id).collect::<HashSet<_>>().len() < questions.len() {
            return Err("Each question needs an `id` of its own.".into());
        }
        Ok(questions)
    }
}
