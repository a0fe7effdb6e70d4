% Predicts the class with the nearest mean, for each trial that `pllbench export` wrote.
% It has been tested in GNU Octave, and not in MATLAB.
mkdir('predictions');
for file = dir('exports/paper/trials/*.mat')'
    trial = load(fullfile(file.folder, file.name));
    data = load(['exports/paper/features/' trial.dataset '.mat']);
    X = double(data.features);
    S = trial.candidates;
    means = S' * X(trial.train_rows, :) ./ max(sum(S)', 1);
    [~, predictions] = max(2 * X(trial.test_rows, :) * means' - sum(means .^ 2, 2)', [], 2);
    save(fullfile('predictions', file.name), 'predictions', '-v7');
end
