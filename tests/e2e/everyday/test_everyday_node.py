"""Node projects, in the default box as outside."""

import json

import pytest

from support.everyday import SLOW_NODE_MODULES, copy_tree, install_nvm_node, needs, write_files


def test_npm_in_an_empty_folder(everyday):
    needs("npm")
    output = everyday.same(
        "npm init -y >/dev/null", "npm pkg set scripts.test='node -p process.env.NODE_ENV'",
        "NODE_ENV=test npm test --silent", "echo 'console.log(6 * 7)' >/tmp/t.js", "node /tmp/t.js")
    assert output == "test\n42\n"


@pytest.mark.slow
def test_node_from_a_version_manager(everyday):
    install_nvm_node(everyday)
    write_files(everyday.home, {".yarnrc": "lastUpdateCheck 1\n", "package.json": "{}"})
    everyday.write({"package.json": '{"license": "MIT", "scripts": {"test": "node --version"}}'})
    output = everyday.same("pnpm --silent test", "yarn --silent test 2>&1 | grep -v ^warning")
    assert [line[:4] for line in output.splitlines()] == ["v22."] * 2


@pytest.fixture
def vite(everyday):
    install_nvm_node(everyday)
    copy_tree(SLOW_NODE_MODULES, everyday.project / "node_modules")
    everyday.write({
        "package.json": json.dumps(
            {"type": "module", "scripts": {"test": "vitest run", "build": "vite build"}}),
        "index.html": '<p id="out"></p><script type="module" src="/main.js"></script>',
        "main.js": "document.getElementById('out').textContent = 6 * 7;\n",
        "main.test.js": "import { expect, test } from 'vitest';\n"
                        "test('mode', () => expect(process.env.NODE_ENV).toBe('test'));\n"})
    return everyday


@pytest.mark.slow
def test_vitest(vite):
    output = vite.same(
        "NODE_ENV=test npm test | grep -v Duration",
        "npx vitest run --reporter=json --outputFile=/tmp/r.json", "jq .numPassedTests /tmp/r.json",
        skipped="node_modules/.")
    assert "1 passed" in output and output.endswith("\n1\n")


@pytest.mark.slow
def test_vite_builds_with_a_masked_env_file(vite):
    vite.write({".env": "DATABASE_PASSWORD=made-up-password\n"})
    vite.same("npm run build 2>/tmp/errors", "! grep -v '[.]env' /tmp/errors",
              skipped="node_modules/.")
    assert list(vite.project.glob("dist/assets/*.js"))
    shown = vite.inside("cat .env").stdout
    assert "DATABASE_PASSWORD=" in shown and "made-up-password" not in shown


@pytest.mark.slow
def test_playwright_with_the_distribution_s_chromium(vite):
    needs("chromium")
    vite.write({"look.js": """
        import { chromium } from 'playwright-core';
        import { createServer } from 'vite';
        const server = await (await createServer({ logLevel: 'silent' })).listen(5199);
        const browser = await chromium.launch({ executablePath: '/usr/bin/chromium' });
        const page = await browser.newPage();
        await page.goto('http://localhost:5199/');
        console.log(await page.textContent('#out'));
        await page.screenshot({ path: 'page.png' });
        await browser.close();
        await server.close();
        """})
    assert vite.same("node look.js", skipped="node_modules/.") == "42\n"
