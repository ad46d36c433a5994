// Uses the console in headless Chromium, for console_test.go. Any failure ends it with status 1.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

const given = JSON.parse(process.argv[2]);
const { markup } = given;
const { chromium } = createRequire(`${given.playwright}/`)('playwright-core');
const browser = await chromium.launch({
  executablePath: given.chromium,
  args: ['--disable-gpu', '--disable-quic', '--no-first-run', '--disable-background-networking', '--disable-component-update', '--disable-sync',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
});
const page = await browser.newPage();
page.setDefaultTimeout(90_000);

// The policy would stop injected markup from running, and its report then shows that there was some.
const faults = [];
page.on('pageerror', (error) => faults.push(error.message));
page.on('console', (message) => {
  const refusedByTheAPI = message.location().url.includes('/api/') && /status of 4/.test(message.text());
  if (message.type() === 'error' && !refusedByTheAPI) faults.push(message.text());
});
page.on('request', (request) => !request.url().replace(/^blob:/, '').startsWith(`${given.url}/`) && faults.push(`a request for ${request.url()}`));
page.on('dialog', (dialog) => {
  faults.push(`a dialog: ${dialog.message()}`);
  dialog.dismiss();
});

const see = (selector, text) => page.locator(selector).filter({ hasText: text }).first().waitFor();
const seeStat = (label, value) => see('.stat', new RegExp(`^${label}${value}$`));
const follow = (name) => page.getByRole('link', { name, exact: true }).first().click();
const press = (name) => page.getByRole('button', { name, exact: true }).first().click();

async function seeAsText(...selectors) {
  for (const selector of selectors) await see(selector, markup);
  assert.equal(await page.locator('main img').count(), 0);
}

async function downloadBy(button) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(button)]);
  return download;
}

async function signIn(token) {
  await page.getByLabel('Token').fill(token);
  await press('Sign in');
}

const scenarios = {
  async pipelines() {
    await page.goto(given.url);
    await signIn('a-token-that-is-wrong');
    await see('.notice', 'That token is wrong');
    await signIn(given.token);
    await see('.badge', 'running');
    await seeStat('Rows committed', '1');
    await seeStat('Dead letters', '1');
    const line = page.locator('[data-plot=rate] .line');
    const drawn = await line.getAttribute('d');
    console.log('waiting for more records');
    await seeStat('Rows committed', '1,501');
    await see('[data-plot=lag] b', /^0 records$/);
    await page.locator(`[data-plot=rate] .line:not([d="${drawn}"])`).waitFor({ state: 'attached' });

    await follow(given.pipeline);
    await see('tr', /\/ 0\s*1,502/);
    await follow(given.table);
    await see('tr', /append.*current/);
    await seeAsText('td');
    await follow('Dead letters');
    await seeAsText('td.reason', 'td.code');
    await page.goto(`${given.url}/#/pipeline?name=${encodeURIComponent(markup)}`);
    await seeAsText('.heading');
    await follow('Job editor');
    await see('h1', 'Jobs are switched off');
  },

  async editor() {
    await page.goto(`${given.url}/#token=${given.token}`);
    await see('h1', 'Pipelines');
    assert.ok(!page.url().includes(given.token));
    await follow('Job editor');
    await press('in/');
    await press(`${markup}.csv`);
    await seeAsText('.step-sample th', '.step-sample td', '.step-columns td');
    assert.equal(await page.getByLabel('Type of id').inputValue(), 'long');
    assert.equal(await page.getByLabel('Type of joined').inputValue(), 'date');

    await page.getByLabel('Name of id').fill('customer');
    await page.getByLabel('id is in the key').check();
    await page.getByLabel('Use unwanted').uncheck();
    await press(`Move ${markup} up`);
    await page.getByLabel('Warehouse folder').fill('lake');
    await page.getByLabel('Write mode').selectOption('upsert');
    await press('Preview output');
    await see('.step-result .notice', 'table');

    const table = page.locator('input[name=table]');
    await table.fill('shop.customers');
    await press('Preview output');
    await seeAsText('.step-result th:first-child', '.step-result td');
    await press('Run job');
    await see('.badge', 'failed');
    await seeAsText('.notice');

    await follow('Job editor');
    await page.getByLabel('Dirty rows allowed').fill('1');
    await table.fill('shop.downloaded');
    await (await downloadBy('Download script')).saveAs(`${given.folder}/job.json`);
    await table.fill('shop.customers');
    await press('Run job');
    await see('.badge', 'done');
    await seeStat('Rows written', '13');
    await seeAsText('.aside', 'td.code');
    const rejects = await downloadBy('Download dirty rows');
    assert.equal(JSON.parse(await readFile(await rejects.path(), 'utf8')).line, 15);
  },
};

try {
  await scenarios[given.scenario]();
  assert.deepEqual(faults, []);
} catch (error) {
  console.error(await page.locator('body').innerText(), faults);
  throw error;
} finally {
  await browser.close();
}
