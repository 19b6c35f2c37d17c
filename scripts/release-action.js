import { buildAction } from './action-commit.js';

const { source, commit, tag } = buildAction();
console.log(`Built ${source.slice(0, 12)} into the tag ${tag}. Push it to your organisation's copy:

git push git@github.com:YOUR_ORG/unstick.git ${tag}

Then pin it in .github/workflows/unstick.yml:

- uses: YOUR_ORG/unstick@${commit}`);
