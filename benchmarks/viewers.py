"""Many viewers of one read-only dashboard: python -m benchmarks.viewers [PROJECT]

Each speaks Streamlit's own protocol over loopback, since twenty browsers would leave the server
no processor. It opens a page and moves its slider ten times. Times run until the script has ended.
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from benchmarks.timing import read_server_peak_gb
from tests.support.browser import FUMAROLE_COMMAND, run_server

PAGES = ("", "forecast", "scenarios")


def request_run(socket, page, slider=None, choice=""):
    """Run `page`, with `slider` at `choice`; return the seconds, the slider and the headline."""
    start = time.perf_counter()
    headings = []
    request = BackMsg()
    request.rerun_script.page_name = page
    if slider:
        state = request.rerun_script.widget_states.widgets.add(id=slider.id)
        state.string_array_value.data.append(choice)
    socket.send(request.SerializeToString())
    while True:
        reply = ForwardMsg.FromString(socket.recv(600))
        if reply.HasField("script_finished"):
            break
        element = reply.delta.new_element
        assert not element.HasField("exception")
        slider = element.slider if element.slider.label == "How far ahead" else slider
        if element.HasField("heading"):
            headings.append(element.heading.body)
    return time.perf_counter() - start, slider, headings[0]


def simulate_viewer(url, viewer_index, pause, headlines):
    """Open a page and move its slider ten times, `pause` seconds apart on average.

    Returns the durations of the opening and of each move. `headlines` is shared between viewers,
    to check that the same choice always gives the same headline.
    """
    page = PAGES[viewer_index % len(PAGES)]
    generator = random.Random(viewer_index)
    times = []
    with connect(f"ws{url[4:]}/_stcore/stream", max_size=None, proxy=None) as socket:
        opening, slider, _ = request_run(socket, page)
        for choice in generator.sample(list(slider.options), 10):
            time.sleep(generator.uniform(0, 2 * pause))
            seconds, _, headline = request_run(socket, page, slider, choice)
            assert headlines.setdefault((page, choice), headline) == headline, "another's choice"
            times.append(seconds)
    return opening, *times


if __name__ == "__main__":
    headlines = {}
    with run_server(*FUMAROLE_COMMAND, *sys.argv[1:], "--read-only") as url:
        for viewer_index in range(len(PAGES)):
            simulate_viewer(url, viewer_index, 0, headlines)
        assert len(set(headlines.values())) == len(headlines)
        for viewers, pause in ((1, 0), (20, 3), (20, 0)):
            with ThreadPoolExecutor(viewers) as pool:
                viewer_indices = range(max(viewers, len(PAGES)))
                results = pool.map(
                    lambda index, pause=pause: simulate_viewer(url, index, pause, headlines),
                    viewer_indices,
                )
                times = np.array(list(results))
            median_seconds, p95_seconds = np.quantile(times[:, 1:], [0.5, 0.95])
            print(
                f"{viewers} at once, pauses of {pause} s: opening {np.median(times[:, 0]):.2f} s; "
                f"a move {median_seconds:.2f} s, 95% within {p95_seconds:.2f} s; "
                f"peak {read_server_peak_gb():.2f} GB"
            )
