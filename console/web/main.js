// Polls the status and shows the page that the address names. A page is a function
// of its element and its query, and may return a function to call with each status.
import { get, hasToken, setToken } from './api.js';
import { deadLettersPage } from './dead-letters.js';
import { el, fill, heading, notice, patch } from './dom.js';
import { editorPage } from './editor.js';
import { bytes } from './format.js';
import { jobsPage } from './jobs.js';
import { overviewPage, pipelinePage, tablePage } from './pipelines.js';

const pages = new Map([
  ['', overviewPage],
  ['pipeline', pipelinePage],
  ['table', tablePage],
  ['dead-letters', deadLettersPage],
  ['editor', editorPage],
  ['jobs', jobsPage],
]);
const tabs = [
  ['', 'Pipelines'],
  ['dead-letters', 'Dead letters'],
  ['editor', 'Job editor'],
  ['jobs', 'Jobs'],
];
const shownMilliseconds = 600_000;
const part = (id) => document.getElementById(id);

let status = null;
let update = null;
let askingForToken = false;

function readOnlyPage(root) {
  fill(
    root,
    heading('Jobs are switched off', 'This console is read-only.'),
    el(
      'section.card',
      el(
        'p.padded',
        'To browse datasources and run jobs, start lakefeed with ',
        el('code', '--allow-jobs'),
        ' and a token in ',
        el('code', 'LAKEFEED_TOKEN'),
        '.',
      ),
    ),
  );
}

function open() {
  const [, name = '', query] = location.hash.match(/^#\/([^?]*)\??(.*)/) ?? [];
  const tab = tabs.some(([page]) => page === name) ? name : '';
  fill(
    part('nav'),
    tabs.map(([page, title]) => el('a', { href: `#/${page}`, 'aria-current': page === tab && 'page' }, title)),
  );
  const page = !status.jobs && ['editor', 'jobs'].includes(name) ? readOnlyPage : (pages.get(name) ?? overviewPage);
  // Each page has an element of its own, so that a late answer cannot draw on the next.
  const root = el('div.page');
  fill(part('page'), root);
  update = page(root, new URLSearchParams(query), status);
  update?.(status);
}

function askForToken() {
  askingForToken = true;
  status = null;
  const input = el('input', { type: 'password', name: 'token', required: true, autocomplete: 'off' });
  const onsubmit = (event) => {
    event.preventDefault();
    setToken(input.value);
    askingForToken = false;
  };
  for (const id of ['nav', 'process', 'notices']) fill(part(id));
  fill(
    part('page'),
    el(
      'form.card.login',
      { onsubmit },
      el('h1', 'Sign in'),
      el(
        'p.quiet',
        'Give the token that lakefeed was started with, or open the link that it printed. ' +
          'The token is kept only in this tab.',
      ),
      hasToken() && notice('bad', 'That token is wrong.'),
      el('label.field', 'Token', input),
      el('button.primary', 'Sign in'),
    ),
  );
  input.focus();
}

async function refresh() {
  const earlier = new Map(status?.pipelines.map((p) => [p.name, p.samples]));
  const since = Math.max(0, ...[...earlier.values()].map((samples) => samples.at(-1)?.time ?? 0));
  const next = await get('status', { since });
  for (const p of next.pipelines) {
    p.samples = [...(earlier.get(p.name) ?? []), ...(p.samples ?? [])].filter(
      (s) => s.time > Date.parse(next.now) - shownMilliseconds,
    );
  }
  const first = !status;
  status = next;
  patch(
    part('process'),
    el('span', `Memory ${bytes(status.memoryUsed)} of ${bytes(status.memoryBudget)}`),
    el('meter', { value: status.memoryUsed, max: status.memoryBudget, 'aria-label': 'Memory' }),
  );
  patch(
    part('notices'),
    notice(
      'warn',
      status.reloadRefused && `The last reload was refused, and the pipelines run as before: ${status.reloadRefused}`,
    ),
  );
  if (first) open();
  else update?.(status);
}

async function poll() {
  try {
    if (!askingForToken && !(document.hidden && status)) await refresh();
    document.body.classList.remove('stale');
  } catch (error) {
    if (error.status === 401) askForToken();
    else {
      document.body.classList.add('stale');
      patch(part('notices'), notice('bad', `lakefeed does not answer, so these numbers are old: ${error.message}`));
    }
  }
  setTimeout(poll, askingForToken ? 200 : 1000);
}

// A link may carry the token in its fragment, which browsers send to no server.
function takeToken() {
  if (!location.hash.startsWith('#token=')) return;
  setToken(location.hash.slice('#token='.length));
  history.replaceState(null, '', '#/');
  askingForToken = false;
}

addEventListener('hashchange', () => {
  takeToken();
  if (status) open();
});
takeToken();
poll();
