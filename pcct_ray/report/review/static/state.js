// The review's state, which is asked for again after each change, and all the time while the answers are applied.

import { get } from "./api.js";

const POLL_MS = 1000;

export const review = { state: null, isReachable: true };
const listeners = [];
let asked = 0;
let received = 0;
let poll;

export function onState(listener) {
  listeners.push(listener);
}

export async function loadState() {
  const turn = ++asked;
  try {
    const state = await get("state");
    if (turn > received) {
      received = turn;
      review.state = state;
    }
    review.isReachable = true;
  } catch (error) {
    review.isReachable = false;
    throw error;
  } finally {
    if (review.state) listeners.forEach((listener) => listener(review.state));
    clearTimeout(poll);
    if (review.state?.apply.status === "running") poll = setTimeout(refreshState, POLL_MS);
  }
}

// A failure here must not replace the message about an answer that was not saved.
export function refreshState() {
  return loadState().catch(() => {});
}
