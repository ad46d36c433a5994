import { get, post } from './api.js';
import { card, download, el, empty, fill, grid, heading, notice } from './dom.js';
import { checkbox, field, input, select } from './fields.js';
import { bytes, plural } from './format.js';
import { dirtyRows } from './jobs.js';
import { browser } from './objects.js';

const sourceFormats = ['csv', 'text', 'jsonl', 'json', 'parquet', 'orc'];
const fileFormats = ['parquet', 'orc', 'csv', 'jsonl'];
const types = [
  'string',
  'long',
  'int',
  'double',
  'float',
  'boolean',
  'decimal(18,2)',
  'date',
  'timestamp',
  'timestamptz',
  'time',
  'uuid',
  'binary',
];

// The draft outlives the page, so that a job that failed can be corrected.
const draft = {
  source: { datasource: '', object: '', format: 'csv', delimiter: '', header: true, encoding: '' },
  // sample is the source as it was read, and columns are chosen from it.
  sample: null,
  columns: [],
  destination: { datasource: '', format: 'iceberg', path: '', table: '', partitionBy: '', mode: 'append' },
  dirtyLimit: 0,
  threads: 2,
};

// guessType suggests only what loses nothing in the rows seen: 007 stays text.
function guessType(column, cells) {
  const values = cells.filter((cell) => cell !== '' && cell !== 'null');
  const all = (form) => column.type === 'string' && values.length > 0 && values.every((value) => form.test(value));
  if (all(/^(0|-?[1-9]\d{0,17})$/)) return 'long';
  const scale = values[0]?.split('.')[1]?.length;
  if (scale > 0 && scale <= 6 && all(new RegExp(`^-?(0|[1-9]\\d{0,11})\\.\\d{${scale}}$`)))
    return `decimal(18,${scale})`;
  if (all(/^\d{4}-\d\d-\d\d$/)) return 'date';
  return all(/^(true|false)$/) ? 'boolean' : column.type;
}

function firstRows(preview) {
  return [
    preview.notes?.map((note) => notice('info', note)),
    grid(
      (preview.columns ?? []).map((c, i) => [[c.name, el('div.type', c.type)], (row) => row[i], 'cell']),
      preview.cells ?? [],
      'There are no rows to show.',
    ),
    dirtyRows(preview.firstDirtyRows),
  ];
}

// action makes a button that shows its failure in a place, and cannot be pressed twice at once.
function action(kind, title, place, act) {
  const button = el(kind, title);
  button.onclick = async () => {
    button.disabled = true;
    await act().catch((error) => fill(place, notice('bad', error.message)));
    button.disabled = false;
  };
  return button;
}

class Editor {
  constructor(root, { datasources, tableFormats }) {
    this.datasources = datasources.map((d) => [d.name, `${d.name} (${d.type})`]);
    this.tableFormats = tableFormats;
    draft.destination.datasource ||= datasources.at(-1).name;
    for (const name of ['options', 'browser', 'sample', 'columns', 'destination', 'result'])
      this[name] = el(`div.step-${name}`);
    const step = (n, title, aside, ...body) => card([el('span.step', n), title], aside, body);
    root.append(
      step(
        1,
        'Source',
        'Pick a file or a folder, or type a wildcard',
        el('div.split', this.options, this.browser),
        this.sample,
      ),
      step(2, 'Columns', 'Types are suggested from the first rows', this.columns),
      step(3, 'Destination', '', this.destination),
      step(
        4,
        'Run',
        '',
        el(
          'div.fields',
          field('Dirty rows allowed', input(draft, 'dirtyLimit', { type: 'number', min: 0 })),
          field('Threads', input(draft, 'threads', { type: 'number', min: 1, max: 6 })),
          el(
            'div.actions',
            action('button', 'Preview output', this.result, () => this.preview()),
            action('button', 'Download script', this.result, async () =>
              download('job.json', (await post('script', this.form())).script),
            ),
            action('button.primary', 'Run job', this.result, () => this.run()),
          ),
        ),
        this.result,
      ),
    );
    this.drawOptions();
    this.drawBrowser();
    this.drawSample();
    this.drawDestination();
  }

  drawOptions() {
    const { source } = draft;
    const delimited = ['csv', 'text'].includes(source.format);
    fill(
      this.options,
      el(
        'div.fields',
        field(
          'Datasource',
          select(source, 'datasource', this.datasources, () => this.drawBrowser()),
        ),
        field(
          'Format',
          select(source, 'format', sourceFormats, () => this.drawOptions()),
        ),
        el('label.field.wide', 'Objects', input(source, 'object', { placeholder: 'orders/2025-*.csv' })),
        delimited && field('Delimiter', input(source, 'delimiter', { placeholder: 'from the file' })),
        !['parquet', 'orc'].includes(source.format) &&
          field('Encoding', input(source, 'encoding', { placeholder: 'UTF-8' })),
        el(
          'div.actions.wide',
          delimited && el('label.check', checkbox(source, 'header'), 'The first row is a header'),
          action('button', 'Preview rows', this.sample, () => this.readSample()),
        ),
      ),
    );
  }

  drawBrowser() {
    fill(
      this.browser,
      browser(draft.source.datasource, (key, file) => {
        const extension = file
          .toLowerCase()
          .replace(/\.(gz|bz2|zst|zip)$/, '')
          .split('.')
          .at(-1);
        const format = { __proto__: null, tsv: 'csv', ndjson: 'jsonl', txt: 'text' }[extension] ?? extension;
        draft.source.object = key.replace(/[*?[\\]/g, '\\$&');
        if (sourceFormats.includes(format))
          Object.assign(draft.source, { format, delimiter: extension === 'tsv' ? '\\t' : '' });
        this.drawOptions();
        this.readSample().catch((error) => fill(this.sample, notice('bad', error.message)));
      }),
    );
  }

  async readSample() {
    const source = { ...draft.source };
    if (!source.object) throw new Error('Pick or type the objects to read.');
    Object.assign(draft, { sample: null, columns: [] });
    this.drawSample();
    fill(this.sample, empty('Reading…'));
    const preview = await post('sample', { source });
    if (JSON.stringify(source) !== JSON.stringify(draft.source)) return this.readSample();
    draft.sample = { source, preview };
    const ofFolder = (c) => preview.objects?.some((address) => address.includes(`/${c.name}=`));
    draft.columns = (preview.columns ?? []).map((c, index) => ({
      use: true,
      index: ofFolder(c) ? -1 : index,
      from: c.name,
      name: c.name,
      key: false,
      type: guessType(
        c,
        (preview.cells ?? []).map((row) => row[index]),
      ),
    }));
    return this.drawSample();
  }

  drawSample() {
    const preview = draft.sample?.preview;
    fill(
      this.sample,
      preview && [
        el('p.caption', `The first rows of ${plural(preview.objectCount, 'object')}, ${bytes(preview.bytes)} in all`),
        firstRows(preview),
      ],
    );
    this.drawColumns();
  }

  drawColumns() {
    const { columns } = draft;
    const raise = (c) => {
      const at = columns.indexOf(c);
      columns.splice(at - 1, 2, c, columns[at - 1]);
      this.drawColumns();
    };
    fill(
      this.columns,
      el(
        'datalist',
        { id: 'types' },
        types.map((value) => el('option', { value })),
      ),
      grid(
        [
          ['Use', (c) => checkbox(c, 'use', { 'aria-label': `Use ${c.from}` }), 'narrow'],
          ['Source column', (c) => c.from, 'cell'],
          ['First value', (c) => draft.sample.preview.cells[0][c.index], 'cell quiet'],
          ['Name in the destination', (c) => input(c, 'name', { 'aria-label': `Name of ${c.from}` })],
          ['Type', (c) => input(c, 'type', { list: 'types', 'aria-label': `Type of ${c.from}` })],
          ...(this.toTable()
            ? [['Key', (c) => checkbox(c, 'key', { 'aria-label': `${c.from} is in the key` }), 'narrow']]
            : []),
          [
            '',
            (c) =>
              c !== columns[0] &&
              el('button.link', { onclick: () => raise(c), 'aria-label': `Move ${c.from} up`, title: 'Move up' }, '↑'),
            'narrow',
          ],
        ],
        columns,
        'Preview the source to see its columns.',
      ),
    );
  }

  toTable() {
    return this.tableFormats.includes(draft.destination.format);
  }

  drawDestination() {
    const to = draft.destination;
    const formats = [...this.tableFormats.map((f) => [f, `${f} table`]), ...fileFormats.map((f) => [f, `${f} files`])];
    const modes = this.toTable()
      ? [
          ['append', 'append'],
          ['upsert', 'upsert by key'],
          ['overwrite', 'overwrite all rows'],
        ]
      : [
          ['append', 'append'],
          ['nonConflict', 'fail if files exist'],
          ['truncate', 'replace old files'],
        ];
    fill(
      this.destination,
      el(
        'div.fields',
        field('Datasource', select(to, 'datasource', this.datasources)),
        field(
          'Format',
          select(to, 'format', formats, () => {
            this.drawDestination();
            this.drawColumns();
          }),
        ),
        this.toTable()
          ? [
              field('Warehouse folder', input(to, 'path', { placeholder: 'the datasource itself' })),
              field('Table', input(to, 'table', { placeholder: 'shop.customers' })),
              field('Partition by', input(to, 'partitionBy', { placeholder: 'region, day(joined)' })),
            ]
          : field('Start of the names', input(to, 'path', { placeholder: 'out/customers' })),
        field('Write mode', select(to, 'mode', modes)),
      ),
    );
  }

  form() {
    const { source, sample, destination, dirtyLimit, threads } = draft;
    if (JSON.stringify(source) !== JSON.stringify(sample?.source))
      throw new Error('Preview the rows of this source first, so that the columns fit it.');
    const table = this.toTable();
    // A comma inside brackets, as in bucket(16, id), separates nothing.
    const partitionBy = destination.partitionBy
      .split(/,(?![^(]*\))/)
      .map((text) => text.trim())
      .filter(Boolean);
    return {
      source,
      dirtyLimit,
      threads,
      columns: draft.columns.filter((c) => c.use).map(({ use, ...c }) => ({ ...c, key: table && c.key })),
      destination: { ...destination, table: table ? destination.table : '', partitionBy: table ? partitionBy : [] },
    };
  }

  async preview() {
    const preview = await post('preview', this.form());
    fill(
      this.result,
      el('p.caption', `The first rows, as they would go to ${preview.destination}`),
      preview.replacedCount > 0 &&
        notice(
          'warn',
          `The job would delete ${plural(preview.replacedCount, 'old file')}, such as ${preview.objectsReplaced[0]}`,
        ),
      firstRows(preview),
    );
  }

  async run() {
    const form = this.form();
    const { mode, table, path } = form.destination;
    const loss = { overwrite: `every row of ${table}`, truncate: `every file whose name starts with ${path}` }[mode];
    if (loss && !confirm(`This job replaces ${loss}. Run it?`)) return;
    await post('jobs', form);
    location.hash = '#/jobs';
  }
}

export function editorPage(root) {
  fill(
    root,
    heading('Job editor', [
      'Build a batch job, then run it here or download it for ',
      el('code', 'lakefeed batch'),
      '.',
    ]),
  );
  get('datasources')
    .then((found) => {
      if (!found.datasources.length)
        throw new Error(
          'The configuration has no local, s3, oss or cos datasource. ' +
            'Add one under datasources, and reload with SIGHUP.',
        );
      return new Editor(root, found);
    })
    .catch((error) => root.append(notice('bad', error.message)));
}
