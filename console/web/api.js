// A header can hold only ASCII. A valid token has nothing else, so replacing the rest spoils none.
export const setToken = (token) => sessionStorage.setItem('token', token.trim().replace(/[^!-~]/g, '?'));
export const hasToken = () => Boolean(sessionStorage.getItem('token'));

async function request(path, options) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem('token')}` } : {};
  const response = await fetch(`api/${path}`, { ...options, headers, signal: AbortSignal.timeout(60_000) });
  const body = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);
export const post = (path, body = {}) => request(path, { method: 'POST', body: JSON.stringify(body) });
export const ofPipeline = (name, more = '') => `pipelines/${encodeURIComponent(name)}${more}`;
