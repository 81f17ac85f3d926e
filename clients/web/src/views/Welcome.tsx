// What stands between a first visit and a first turn.

import { useSignal } from "@preact/signals";
import type { VNode } from "preact";

import { bound, Form } from "../parts/controls";
import { keepToken } from "../state/credentials";
import { loadProviders, providers } from "../state/models";
import { attempt } from "../state/notices";
import { request } from "../state/server";

export function SignIn({ problem }: { problem?: string }): VNode {
  const token = useSignal("");
  const submit = () => {
    keepToken(token.value);
    return Promise.resolve(location.reload());
  };
  return (
    <main class="sign-in">
      <section class="card welcome">
        <img src="icon.svg" alt="" />
        <h1>Sign in to Rookery</h1>
        {problem && <p class="callout bad">{problem}</p>}
        <p>
          On the server's machine, run <code>rookery ui</code>. From anywhere else, paste the token that{" "}
          <code>rookery serve</code> names.
        </p>
        <Form action="Sign in" submit={submit}>
          <label>
            Token
            <input type="password" required autocomplete="off" {...bound(token)} />
          </label>
        </Form>
      </section>
    </main>
  );
}

export function NoProvider(): VNode {
  const keyed = providers.value?.filter(({ isLocal }) => !isLocal) ?? [];
  const [provider, key] = [useSignal((keyed.find((it) => it.isDefault) ?? keyed[0])?.id ?? ""), useSignal("")];
  const submit = async () => {
    await request("account/login/start", { type: "apiKey", apiKey: key.value.trim(), modelProvider: provider.value });
    await loadProviders();
  };
  return (
    <section class="card welcome">
      <h2>Connect a model</h2>
      <p>Agents need a provider, and none is set up. A key is stored on the server, where only you can read it.</p>
      <Form action="Save the key" submit={submit}>
        <div class="fields">
          <label>
            Provider
            <select {...bound(provider)}>
              {keyed.map(({ id, name }) => (
                <option key={id} value={id}>
                  {name}
                </option>
              ))}
            </select>
          </label>
          <label>
            API key
            <input type="password" required autocomplete="off" {...bound(key)} />
          </label>
        </div>
      </Form>
      <p class="eyebrow">Or, in a terminal</p>
      <dl class="facts">
        <div>
          <dt>Sign in with ChatGPT</dt>
          <dd>
            <code>rookery login</code>
          </dd>
        </div>
        <div>
          <dt>Use a local model</dt>
          <dd>
            <code>rookery ui -c model_provider=ollama -c model=NAME</code>
          </dd>
        </div>
        <div>
          <dt>Look around without a key</dt>
          <dd>
            <code>rookery demo --ui</code>
          </dd>
        </div>
      </dl>
      <button onClick={() => attempt(loadProviders())}>Check again</button>
    </section>
  );
}
