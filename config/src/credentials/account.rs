//! What a user is told of the credential that a provider is called with.

use rookery_domain::{Endpoint, Keeper, Secret, Tokens};
use rookery_protocol::{Account, AuthMode, PlanType};

use super::{COMMON_KEY_VARIABLE, Credentials, OWN_KEY_VARIABLE};
use crate::{connection::Connection, provider::OPENAI};

#[derive(Debug, Clone, PartialEq)]
pub struct AccountInUse {
    pub account: Account,
    pub mode: AuthMode,
    /// The file or variable that holds the credential.
    pub source: String,
}

impl Credentials {
    /// `variables` are the provider's own.
    pub fn describe<'a>(
        &self,
        endpoint: &Endpoint,
        connection: &Connection,
        variables: impl Iterator<Item = &'a str>,
    ) -> Option<AccountInUse> {
        let chatgpt = |tokens: &Tokens, plan: Option<String>| Account::Chatgpt {
            email: tokens.email(),
            plan_type: PlanType::named(plan.or_else(|| tokens.plan()).as_deref()),
        };
        let (account, mode, source) = match endpoint.login.as_ref().map(|login| &login.keeper) {
            Some(Keeper::Client(_)) => {
                let supplied = self.stored.supplied.as_ref()?;
                (chatgpt(&supplied.tokens, supplied.plan.clone()), AuthMode::ChatgptAuthTokens, "the client".to_owned())
            }
            Some(Keeper::Stored(..)) => {
                (chatgpt(self.stored_tokens()?, None), AuthMode::Chatgpt, self.stored.files.auth.display().to_string())
            }
            None => {
                let source = self.source_of(endpoint.key.as_ref()?, &endpoint.provider, connection, variables);
                (Account::ApiKey, AuthMode::Apikey, source)
            }
        };
        Some(AccountInUse { account, mode, source })
    }

    fn source_of<'a>(
        &self,
        key: &Secret,
        provider: &str,
        connection: &Connection,
        variables: impl Iterator<Item = &'a str>,
    ) -> String {
        let holds_key = |name: &&str| connection.text(name).as_deref() == Some(key.expose());
        if let Some(name) = variables.chain([OWN_KEY_VARIABLE, COMMON_KEY_VARIABLE]).find(holds_key) {
            return format!("the environment variable {name}");
        }
        let is_stored =
            |owner: &&str| self.stored_key(owner).is_ok_and(|stored| stored.is_some_and(|it| it.secret == *key));
        match [provider, OPENAI].into_iter().find(is_stored) {
            Some(owner) => self.stored.files.of(owner).display().to_string(),
            None => "the configuration".to_owned(),
        }
    }
}
