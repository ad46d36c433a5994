import { get, post } from './api.js';
import { badge, card, download, el, empty, grid, heading, notice, patch, stat } from './dom.js';
import { ago, bytes, count, duration } from './format.js';
import { loader } from './loader.js';

export const dirtyRows = (rows) =>
  rows?.length > 0 &&
  grid(
    [
      ['Dirty row', (r) => `${r.object.split('/').at(-1)}, line ${r.line}`, 'whole'],
      ['Reason', (r) => r.reason, 'reason'],
      ['Record', (r) => r.record, 'code'],
    ],
    rows,
  );

export function jobsPage(root) {
  let now;
  let failure = '';
  const button = (title, act) =>
    el(
      'button',
      {
        onclick: () =>
          act().then(
            () => {
              failure = '';
            },
            (error) => {
              failure = error.message;
            },
          ),
      },
      title,
    );

  const jobCard = ({ id, summary, ...job }) =>
    card(
      [`Job ${id}`, badge(job.state)],
      [
        `${job.source} → ${job.destination}`,
        !summary && button('Cancel', () => post(`jobs/${id}/cancel`)),
        summary &&
          job.dirty > 0 &&
          button('Download dirty rows', async () =>
            download(`job-${id}.rejects.jsonl`, (await get(`jobs/${id}/rejects`)).rejects),
          ),
      ],
      // A bar without a value shows that the total is not known yet.
      !summary && el('progress', { max: job.total || 1, value: job.total > 0 && job.done, 'aria-label': 'Progress' }),
      notice(job.state === 'failed' ? 'bad' : 'warn', job.error),
      summary?.notes?.map((note) => notice('info', note)),
      el(
        'div.stats',
        stat('Input read', summary || !job.total ? bytes(job.done) : `${bytes(job.done)} of ${bytes(job.total)}`),
        stat('Rows read', count(job.rows)),
        stat('Rows written', summary ? count(summary.rowsWritten) : '–'),
        stat('Dirty rows', count(job.dirty)),
        summary ? stat('Took', duration(summary.seconds)) : stat('Started', ago(job.started, now)),
      ),
      dirtyRows(summary?.firstDirtyRows),
    );

  const jobs = loader(
    () => get('jobs'),
    0,
    () =>
      patch(
        root,
        heading('Jobs', 'The last twenty that this process has run for the editor.'),
        el('div.notices', notice('bad', jobs.error || failure)),
        jobs.value?.length === 0 &&
          el(
            'section.card',
            empty(['No job has run yet. ', el('a', { href: '#/editor' }, 'Build one in the editor.')]),
          ),
        jobs.value?.map(jobCard),
      ),
  );
  return (status) => {
    now = status.now;
    jobs.poll();
  };
}
