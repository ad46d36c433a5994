import { get, ofPipeline } from './api.js';
import { badge, card, el, empty, grid, heading, link, notice, patch, stat } from './dom.js';
import { ago, count, duration, moment, plural } from './format.js';
import { loader } from './loader.js';
import { livePlots, plot } from './plot.js';

const shownRows = 500;

const route = (p) => `${p.topics.join(', ')} (${p.format}) → ${p.warehouse} (${p.tableFormat})`;
const problems = (p) => [
  notice(p.state === 'failed' ? 'bad' : 'warn', p.problem),
  p.haltedTables > 0 && notice('bad', `${plural(p.haltedTables, 'table')} halted at a record that cannot be applied.`),
];

const totals = (p, now) =>
  el(
    'div.stats',
    stat('Rows committed', count(p.rows)),
    stat('Commits', count(p.commits)),
    stat('Last commit', ago(p.lastCommit, now)),
    stat('Commit time', p.commits ? duration(p.commitSeconds) : '–'),
    stat('Dead letters', el('a', { href: link('dead-letters', { pipeline: p.name }) }, count(p.deadLetters))),
  );

function verdict(pipelines) {
  const unhealthy = pipelines.filter((p) => p.state !== 'running' || p.haltedTables > 0);
  if (unhealthy.length) return `Not current: ${unhealthy.map((p) => p.name).join(', ')}.`;
  const oldest = Math.max(...pipelines.map((p) => p.freshness));
  const distance = oldest ? `${duration(oldest)} behind` : 'level with';
  return `${plural(pipelines.length, 'pipeline')} running. The lake is ${distance} Kafka.`;
}

export const overviewPage =
  (root) =>
  ({ pipelines, now }) =>
    patch(
      root,
      heading('Pipelines', verdict(pipelines)),
      pipelines.map((p) =>
        card(
          [el('a', { href: link('pipeline', { name: p.name }) }, p.name), badge(p.state)],
          route(p),
          problems(p),
          p.commits + p.lag > 0 || p.state === 'running'
            ? [livePlots(p), totals(p, now)]
            : !p.problem && empty('Connecting…'),
        ),
      ),
    );

const firstOf = (rows, noun) =>
  rows.length > shownRows ? `The first ${shownRows} of ${plural(rows.length, noun)}` : plural(rows.length, noun);

// livePage draws a page of one pipeline after each status, and after each answer to its own request.
function livePage(root, name, request, interval, body) {
  let status;
  const draw = () => {
    const pipeline = status.pipelines.find((p) => p.name === name);
    patch(
      root,
      pipeline ? body(pipeline, loaded, status.now) : heading('No such pipeline', `The daemon does not run ${name}.`),
    );
  };
  const loaded = loader(request, interval, draw);
  return (next) => {
    status = next;
    draw();
    loaded.poll();
  };
}

export function pipelinePage(root, query) {
  const name = query.get('name');
  return livePage(
    root,
    name,
    () => get(ofPipeline(name)),
    0,
    (p, { value, error }, now) => [
      heading(p.name, route(p), badge(p.state)),
      el('div.notices', problems(p), notice('bad', error)),
      el('section.card', livePlots(p), totals(p, now)),
      value &&
        el(
          'div.halves',
          card(
            'Tables',
            firstOf(value.tables, 'table'),
            grid(
              [
                [
                  'Table',
                  (t) => [
                    el('a', { href: link('table', { pipeline: name, name: t.name }) }, t.name),
                    t.halt && badge('halted'),
                  ],
                  'name',
                ],
                ['Rows committed', (t) => count(t.rows), 'number'],
                ['Commits', (t) => count(t.commits), 'number'],
                ['Last commit', (t) => ago(t.lastCommit, now), 'number'],
              ],
              value.tables.toSorted((a, b) => Boolean(b.halt) - Boolean(a.halt)).slice(0, shownRows),
              'A table appears with its first commit.',
            ),
          ),
          card(
            'Partitions',
            firstOf(value.partitions, 'partition'),
            grid(
              [
                ['Partition', (at) => `${at.topic} / ${at.partition}`],
                ['Committed', (at) => count(at.committed), 'number'],
                ['Lag', (at) => count(at.lag), 'number'],
                ['Freshness', (at) => duration(at.freshness), 'number'],
              ],
              value.partitions.slice(0, shownRows),
              'This process has no partition to read.',
            ),
          ),
        ),
    ],
  );
}

function tableCards(table, now) {
  const snapshots = table.snapshots ?? [];
  const of = (name, title, field) =>
    plot({
      name,
      title,
      now: Date.parse(now),
      value: count(snapshots.at(-1)?.[field] ?? 0),
      points: snapshots.map((s) => [Date.parse(s.time), s[field]]),
    });
  return [
    card(
      'In each snapshot',
      '',
      el(
        'div.plots',
        of('rate', 'Rows added', 'addedRows'),
        of('lag', 'Rows deleted', 'deletedRows'),
        of('freshness', 'Files added', 'addedFiles'),
      ),
    ),
    el(
      'div.thirds',
      card(
        'Schema',
        table.partitionBy ? `Partitioned by ${table.partitionBy.join(', ')}` : plural(table.columns.length, 'column'),
        grid(
          [
            ['Column', (c) => [c.name, c.key ? badge('key') : c.required && badge('required')]],
            ['Type', (c) => c.type, 'code'],
          ],
          table.columns,
          'The table has no rows yet.',
        ),
      ),
      card(
        'Snapshots',
        snapshots.length < table.snapshotCount
          ? `The newest ${snapshots.length} of ${count(table.snapshotCount)}`
          : plural(snapshots.length, 'snapshot'),
        grid(
          [
            ['Time', (s) => moment(s.time), 'whole'],
            ['Snapshot', (s) => s.id, 'code'],
            ['Operation', (s) => [s.operation, s.current && badge('current')], 'whole'],
            ['Added', (s) => count(s.addedRows), 'number'],
            ['Deleted', (s) => count(s.deletedRows), 'number'],
            ['Files', (s) => count(s.addedFiles), 'number'],
          ],
          snapshots.toReversed(),
          'There is no snapshot yet.',
        ),
      ),
    ),
  ];
}

export function tablePage(root, query) {
  const [pipeline, name] = [query.get('pipeline'), query.get('name')];
  return livePage(
    root,
    pipeline,
    () => get(ofPipeline(pipeline, '/table'), { name }),
    5000,
    (p, { value, error }, now) => [
      heading(name, value && `${value.format} at ${value.location}`),
      el('div.notices', notice('bad', error), notice('bad', value?.problem)),
      card(
        ['Its pipeline,', el('a', { href: link('pipeline', { name: pipeline }) }, pipeline), badge(p.state)],
        '',
        livePlots(p),
      ),
      value && tableCards(value, now),
    ],
  );
}
