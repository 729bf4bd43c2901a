package benchmarks

object Timing {

  /** Times the rivals in turn, after two rounds of warm-up, and prints median seconds as JSON. */
  def race(rivals: Seq[(String, () => Unit)], repeats: Int): Unit = {
    val rounds = Seq.fill(2 + repeats)(rivals.map(rival => seconds(rival._2))).drop(2)
    val medians = rounds.transpose.map(times => times.sorted.apply(times.size / 2))
    val entries = rivals.zip(medians).map { case ((name, _), time) => s""""$name": $time""" }
    println(entries.mkString("{", ",", "}"))
  }

  private def seconds(run: () => Unit): Double = {
    val start = System.nanoTime
    run()
    (System.nanoTime - start) / 1e9
  }
}
